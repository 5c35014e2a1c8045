package election

// outbox is the sending end of an observer's channel, which has room for one. It
// never waits for the reader, so a leader whose lease has ended is not left there.
type outbox struct {
	leaders chan Leader
	// latest is what the reader has got once the channel is empty, and earlier what it got before that.
	latest, earlier *Leader
}

// put makes leader the next that the reader gets, unless it is the last that the reader got.
func (o *outbox) put(leader Leader) {
	if o.latest != nil && *o.latest == leader {
		return
	}
	select {
	case <-o.leaders:
		o.latest = o.earlier
	default:
	}
	if o.latest == nil || *o.latest != leader {
		o.earlier, o.latest = o.latest, &leader
		o.leaders <- leader
	}
}
