package replies

// limits lists the overlaps that docs/guarantees.md says can happen. The search
// must find each, so that the page claims no limit that has gone.
var limits = map[string][]fault{
	// A master grants the key to a rival and restarts. Marked, it then helps to
	// extend the lease, and the rival still counts the grant. P1 does not cover
	// this, since a majority has lost its data. Ruling it out would take a wait
	// before marked masters extend anything, and that would cost short leases.
	"TestExtension/majority-restarts": {twoHoldersMarked},
}
