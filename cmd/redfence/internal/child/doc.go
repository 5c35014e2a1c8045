// Package child runs a command for as long as a lease lasts, and sees to it that
// the command and everything it started are gone before the lease is.
//
// While the lease is safe, the command should behave as if it had no wrapper. On
// Unix it therefore stays in the caller's process group, where the terminal and
// the shell's job control reach it by themselves. That group has other members, so
// nothing here ever signals it. Two helpers, which are this program again, do the rest:
//
//	caller
//	└─ run          renews the lease, and decides when the command is stopped
//	   ├─ witness   stays in the group, and so can tell run which signals the command has had too
//	   └─ guardian  leaves the group, adopts orphans, and kills them all if run dies or freezes
//	      └─ command
package child
