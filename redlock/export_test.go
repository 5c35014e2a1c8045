package redlock

// Waiting is the number of this client's goroutines in line for name.
func (c *Client) Waiting(name string) int {
	c.lines.mu.Lock()
	defer c.lines.mu.Unlock()
	if l := c.lines.byName[name]; l != nil {
		return l.waiters.Len()
	}
	return 0
}
