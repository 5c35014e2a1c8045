package redlock

// Waiting is the number of this client's goroutines in line for name.
func (c *Client) Waiting(name string) int { return c.group.Waiting(name) }

// Idle reports whether every master has answered the client's last call to it.
func (c *Client) Idle() bool { return c.group.Idle() }
