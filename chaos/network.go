package chaos

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redfence/redfence/chaos/internal/history"
	"github.com/redfence/redfence/internal/testbed/link"
)

// outage is a fault on some of a worker's links.
type outage struct {
	fault  *fault
	links  []*link.Link
	before []int // what each link had hindered
}

// landed reports whether the fault has met traffic on every link.
func (o outage) landed() bool {
	for i, l := range o.links {
		if l.Hindered() == o.before[i] {
			return false
		}
	}
	return true
}

// Partition breaks the worker's connections to some masters, until Heal. The
// run fails if it had no connection to one of them, and tries none meanwhile.
func (w *Worker) Partition(masters ...int) {
	w.keepFrom(masters, history.Partition, "cut off from ", (*link.Link).Sever)
	if w.stage.freeRunning { // an idle worker dials only at its next order
		w.awaitOutages()
	}
}

// Delay slows the worker's links to some masters by d each way, until Heal. The
// run fails if one of them carries nothing meanwhile.
func (w *Worker) Delay(d time.Duration, masters ...int) {
	w.stage.require(d > 0, "a delay must be positive, not %v", d)
	w.keepFrom(masters, history.Delay, fmt.Sprintf("%v delay to ", d), func(l *link.Link) { l.Delay(d) })
}

// Misdirect leads the worker's address of one master to a blank server, as a
// mistake in its list would, until correct is called.
func (w *Worker) Misdirect(master int) (correct func()) {
	s, m := w.stage, w.stage.Master(master)
	stranger, err := m.launch()
	s.must(err)
	s.strays = append(s.strays, stranger)
	f := s.recorder.begin(history.WrongAddress, w.name, "another server for "+m.name)
	f.keepsFrom([]string{m.name})
	l := w.links[master-1]
	l.Move(stranger.Addr())
	_, before := l.Bytes()
	return func() {
		_, after := l.Bytes()
		f.landed(after > before)
		l.Move(m.server.Addr())
		f.end()
	}
}

// Heal ends the worker's partitions and delays.
func (w *Worker) Heal() {
	w.endOutages()
	for _, l := range w.allLinks() {
		l.Heal()
	}
}

// blackout keeps back all traffic with a master, which hears of it after Heal.
func (w *Worker) blackout(master int) {
	w.keepFrom([]int{master}, history.Partition, "silence from ", (*link.Link).Cut)
}

// dropConnections makes all the worker's connections to the masters vanish
// without a reset. The one to master, which must be up, shows that it landed.
func (w *Worker) dropConnections(master int) {
	witness := w.links[master-1]
	_, before := witness.Bytes()
	w.stage.await(w.name+" to be connected", func() bool {
		_, now := witness.Bytes()
		return now > before
	})
	w.disturb(history.SilentDrop, "connections vanish", []*link.Link{witness}, func(*link.Link) {
		for _, l := range w.links {
			l.Forget()
		}
	})
}

func (w *Worker) holdReplies() {
	w.disturb(history.Delay, "grants in flight", w.links, (*link.Link).HoldReplies)
}

func (w *Worker) holdStoreTraffic() {
	w.disturb(history.Delay, "delayed on the way to the store", []*link.Link{w.storeLink}, (*link.Link).Cut)
}

func (w *Worker) disturb(kind history.FaultKind, label string, links []*link.Link, apply func(*link.Link)) *fault {
	o := outage{fault: w.stage.recorder.begin(kind, w.name, label), links: links}
	for _, l := range links {
		o.before = append(o.before, l.Hindered())
		apply(l)
	}
	w.outages = append(w.outages, o)
	return o.fault
}

// awaitOutages returns once the latest fault on the worker's links has met traffic.
func (w *Worker) awaitOutages() {
	w.stage.await("traffic on the links of "+w.name, w.outages[len(w.outages)-1].landed)
}

func (w *Worker) endOutages() {
	for _, o := range w.outages {
		o.fault.landed(o.landed())
		o.fault.end()
	}
	w.outages = nil
}

// keepFrom disturbs the links to some masters, whose names complete the label.
func (w *Worker) keepFrom(masters []int, kind history.FaultKind, label string, apply func(*link.Link)) {
	w.stage.require(len(masters) > 0, "name at least one master")
	var names []string
	var links []*link.Link
	for _, number := range masters {
		names = append(names, w.stage.Master(number).name)
		links = append(links, w.links[number-1])
	}
	w.disturb(kind, label+strings.Join(names, ", "), links, apply).keepsFrom(names)
}

// connect gives the worker links of its own, which outlast its process.
func (w *Worker) connect() {
	for _, m := range w.stage.masters {
		l, err := link.New(m.server.Addr())
		w.stage.must(err)
		w.links = append(w.links, l)
	}
	var err error
	w.storeLink, err = link.New(w.stage.store.Addr())
	w.stage.must(err)
}

func (w *Worker) allLinks() []*link.Link {
	if w.storeLink == nil {
		return w.links
	}
	return append(slices.Clip(w.links), w.storeLink)
}
