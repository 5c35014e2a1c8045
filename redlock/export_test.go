package redlock

// Waiting is the number of this client's goroutines in line for name.
func (c *Client) Waiting(name string) int {
	g, _ := c.engine().Group(name)
	return g.Waiting(name)
}

// Idle reports whether every master has answered the last call of a client that has one group.
func (c *Client) Idle() bool {
	g, _ := c.engine().Group("any")
	return g.Idle()
}
