// Package multilock takes several locks of package redlock together, or none.
//
// Names are taken in sorted order, so two callers cannot deadlock whatever
// order they list them in, and each name is waited for in its own fair line.
// When all are free they cost one round trip. Each name keeps its own token:
// fence each resource with the token of its name.
//
// The order covers only one call. A caller that already holds a lock and then
// asks for more can deadlock with another that does the reverse.
package multilock
