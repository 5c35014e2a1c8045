// Package compat tests the upgrade on what the released clients store, and beside one
// that still runs. Clients of two formats never work side by side: the old one must stop.
//
// Each client is a process of the program in driver, which is built in the tree
// of each released commit and in this one.
package compat
