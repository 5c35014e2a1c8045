// Command benchmarks compares redfence with the plain lock on one Redis node.
package main

func main() {}
