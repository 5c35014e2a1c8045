// Package master is one Redis master as a client reaches it: the go-redis clients that lead
// there, the calls of scripts on them, and what their errors mean. It decides nothing about locks.
package master
