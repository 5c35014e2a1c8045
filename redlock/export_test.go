package redlock

import "github.com/redfence/redfence/internal/quorum"

// Waiting is the number of this client's goroutines in line for name.
func (c *Client) Waiting(name string) int {
	c.lines.mu.Lock()
	defer c.lines.mu.Unlock()
	if l := c.lines.byName[name]; l != nil {
		return l.waiters.Len()
	}
	return 0
}

// Idle reports whether every master has answered the client's last call to it.
func (c *Client) Idle() bool {
	for i := range c.n {
		if c.masters.Stalled(quorum.Only(i), 0) {
			return false
		}
	}
	return true
}
