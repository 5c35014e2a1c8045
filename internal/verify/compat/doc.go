// Package compat tests the current client against the released ones. It must
// share a live group with the latest release, and open what any release stored.
//
// Each client is a process of the program in driver, which is built in the tree
// of each released commit and in this one.
package compat
