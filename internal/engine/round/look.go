package round

import (
	"context"
	"time"

	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
)

// lookGrace is how long the slower masters get when those that have answered disagree.
const lookGrace = 250 * time.Millisecond

// look is the round that asks who holds a key.
type look struct {
	round
	heard  quorum.Set
	sights []quorum.Sight
	sum    quorum.Sight
}

// Sighting is what the masters say of a key.
type Sighting struct {
	// Value is empty if the key is free. Otherwise the masters keep it at least until Until.
	Value string
	Until time.Time
	// Doubtful says that only a minority shows Value, which silent masters may or may not have.
	Doubtful bool
}

// Look asks who holds key.
func (g *Asker) Look(ctx context.Context, key string) (Sighting, error) {
	var l look
	l.begin(g, time.Now())
	claim := script.ExistingClaim(key, "")
	// A lane that has yet to send the question then drops it, so a silent master gathers none.
	defer claim.Ended.Store(true)
	g.Masters.Send(&script.Look{Request: script.Request{Claim: claim, Start: l.start}, OnReply: l.onReply})
	if verdict := l.await(ctx, l.limit(), lookGrace, nil); verdict != quorum.Won && verdict != quorum.Doubtful {
		return Sighting{}, l.failure(ctx)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	// The time runs from the question, since an answer may have been long on its way.
	until := l.start.Add(l.sum.Left - quorum.Drift(l.sum.Left))
	return Sighting{Value: l.sum.Holder, Until: until, Doubtful: l.verdict != quorum.Won}, l.check(l.answered)
}

func (l *look) onReply(index int, sight quorum.Sight, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.verdict.Final() || l.heard.Has(index) {
		return
	}
	l.heard |= quorum.Only(index)
	l.hear(index, err)
	if err == nil {
		l.sights = append(l.sights, sight)
	}
	var verdict quorum.Verdict
	l.sum, verdict = quorum.Sighted(l.sights, l.electorate.Config)
	if l.electorate.Hopeless(l.heard &^ l.answered) {
		verdict = quorum.NoQuorum
	}
	l.decide(verdict, l.heard == l.electorate.All())
}
