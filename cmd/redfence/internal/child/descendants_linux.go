package child

import (
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// tracksDescendants is false where /proc is not mounted.
var tracksDescendants = unix.Access("/proc/self/stat", unix.R_OK) == nil

// adoptOrphans keeps a daemon that the command starts among our descendants.
func adoptOrphans() {
	if unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != nil {
		tracksDescendants = false
	}
}

// descendants lists the processes under root, less the subtrees of except.
func descendants(root int, except map[int]bool) []process {
	all, _ := procfs.AllProcs() // without /proc there is still the process group
	children := map[int][]process{}
	for _, p := range all {
		if stat, err := p.Stat(); err == nil && !except[p.PID] {
			children[stat.PPID] = append(children[stat.PPID], process{pid: p.PID, group: stat.PGRP})
		}
	}
	found := []process{{pid: root}}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
		delete(children, found[i].pid) // a reused pid must not make a cycle
	}
	return found[1:]
}
