package redlock

// Waiting is the number of this client's goroutines in line.
func (c *Client) Waiting() int { return c.engine().Load().Waiters }

// Idle reports whether every master has answered the last call of a client that has one group.
func (c *Client) Idle() bool {
	g, _ := c.engine().Group("any")
	return g.Idle()
}
