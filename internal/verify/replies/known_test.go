package replies

// knownFailures lists the faults that each test finds in the code as it is.
var knownFailures = map[string][]fault{
	// A master grants the key to a rival and restarts. Marked, it then helps to
	// extend the lease, and the rival still counts the grant. P1 does not cover
	// this, since non-members are a majority, but it is why a majority of marked
	// masters does not prove that no rival can have been granted the name.
	"TestExtension/majority-restarts": {twoHoldersMarked},

	// The first that a client hears from a master is a grant from before a
	// resize. The new roster names that master too, so it passes for a voter,
	// and it was not one of those whose votes the new epoch made void.
	"TestCrossing/grow-from-one/no-memory":         {mixedEpochs},
	"TestCrossing/grow/no-memory":                  {mixedEpochs, twoHolders},
	"TestCrossing/replace/partial-memory":          {mixedEpochs, twoHolders},
	"TestCrossing/replace-unsealed/partial-memory": {mixedEpochs},
}
