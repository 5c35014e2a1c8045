//go:build unix && !linux

package child

// Here the tree is the command's process group.
const tracksDescendants = false

func adoptOrphans() {}

func descendants(int, map[int]bool) []process { return nil }
