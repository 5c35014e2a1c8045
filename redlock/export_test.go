package redlock

// Waiting is the number of this client's goroutines in line.
func (c *Client) Waiting() int { return c.engine().Load().Waiters }
