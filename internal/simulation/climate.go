package simulation

import (
	"math/rand/v2"
	"time"
)

// climate is the kind of trouble in one schedule. With every fault turned up at
// once little gets done and little can go wrong, so each seed draws its own mix.
type climate struct {
	masterCount, clientCount, names int
	sharedCounter                   bool

	length time.Duration // of the time of faults
	ttl    time.Duration // the longest lease
	work   time.Duration // the longest that a holder works between two rounds
	idle   time.Duration // the longest pause between two attempts
	lag    time.Duration // the longest delay of a slow message
	skew   time.Duration // the most that a client's wall clock is wrong by

	// The chances that a message is slow, lost or duplicated.
	slow, lost, duplicate float64
	// bare is the chance that a round reaches no more than a majority.
	bare float64
	// The chances that a holder pauses, and that a step of a repair stalls.
	pause, stall float64
	// extension is the chance that a holder extends its lease and works on.
	extension float64
	// jobs is the share of Once among the calls, and force that of ForceRecover among repairs.
	jobs, force float64

	faultGap time.Duration // the longest time between two faults
	// The chances that a fault is an early expiry, a loss of one master's data, or of a majority's.
	expiry, loss, disaster float64
	// absence is the chance that it cuts a master off for some seconds.
	absence float64
	// The chances that a master loses its data, or the key, just after it grants.
	lossAfterGrant, expiryAfterGrant float64
}

func oneOf[T any](random *rand.Rand, values ...T) T { return values[random.IntN(len(values))] }

func drawClimate(random *rand.Rand) climate {
	c := climate{
		masterCount: oneOf(random, 1, 2, 3, 3, 3, 4, 5, 5), clientCount: oneOf(random, 2, 3, 3, 4), names: oneOf(random, 1, 1, 1, 2),
		sharedCounter: oneOf(random, true, false),
		slow:          oneOf(random, 0.02, 0.1, 0.3), lost: oneOf(random, 0, 0, 0.02, 0.1), duplicate: oneOf(random, 0, 0.1, 0.3),
		bare: oneOf(random, 0, 0.5, 0.9, 0.9), pause: oneOf(random, 0, 0.05), stall: oneOf(random, 0, 0.3, 0.6),
		extension: oneOf(random, 0, 0.3, 0.7), jobs: oneOf(random, 0, 0, 0, 0.8), skew: oneOf(random, 0, 0, 0, 0, 0, time.Minute),
	}
	oneOf(random, (*climate).contend, (*climate).churn, (*climate).overtake, (*climate).ruin)(&c, random)
	return c
}

// contend packs many short attempts into a time that is too short for a rejoin.
func (c *climate) contend(random *rand.Rand) {
	const ms = time.Millisecond
	c.length, c.ttl, c.lag = 400*ms, oneOf(random, 40*ms, 200*ms), oneOf(random, 10*ms, 40*ms)
	c.work, c.idle = oneOf(random, ms, 20*ms), 20*ms
	c.slow, c.bare, c.stall = oneOf(random, 0.1, 0.5, 0.7), oneOf(random, 0, 0, 0.5), 0
	c.duplicate = oneOf(random, 0, 0.3, 0.8)
	c.faultGap, c.expiry = 10*ms, oneOf(random, 0, 0.8, 0.8)
	c.expiryAfterGrant = c.expiry
}

// churn has masters lose their data, but never a majority at once.
func (c *climate) churn(random *rand.Rand) {
	const s = time.Second
	c.length, c.ttl, c.lag = 24*s, oneOf(random, 3*s, 10*s, 20*s), oneOf(random, s/10, 4*s)
	c.work, c.idle = oneOf(random, s/10, 4*s, 12*s), 2*s
	c.faultGap, c.expiry, c.loss = 2*s, oneOf(random, 0, 0, 0, 0, 0, 0.3), oneOf(random, 0.1, 0.4)
	c.lossAfterGrant, c.absence = oneOf(random, 0, 0.3), oneOf(random, 0, 0, 0, 0.1)
}

// overtake is a churn in which repairs stall and pass each other, while every lock has a bare majority.
func (c *climate) overtake(random *rand.Rand) {
	c.churn(random)
	c.names, c.clientCount, c.length = 1, 4, 40*time.Second
	c.slow, c.lost, c.duplicate, c.jobs, c.expiry = 0.02, 0, 0, 0, 0
	c.bare, c.stall, c.extension = 1, 0.5, oneOf(random, 0, 0.3)
	c.ttl, c.work, c.idle = 8*time.Second, 6*time.Second, 3*time.Second
	c.loss, c.lossAfterGrant = 0.1, 0.3
}

// ruin adds to churn the loss of a majority, and operators who force a recovery.
func (c *climate) ruin(random *rand.Rand) {
	c.churn(random)
	c.ttl = oneOf(random, 3*time.Second, 10*time.Second)
	c.disaster, c.force = oneOf(random, 0.05, 0.15), oneOf[float64](random, 0, 1)
	c.absence = oneOf(random, 0, 0.3)
}
