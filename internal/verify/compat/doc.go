// Package compat tests a mixed fleet: the released client and the current one
// on the same masters. Each is a process of the program in driver, which is
// built once in the released commit's tree and once in this one.
//
// To test what only the current client has, use a redlock.Client in the test
// itself, beside a node of the released build.
package compat
