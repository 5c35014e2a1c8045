package chaos_test

import (
	"context"
	"fmt"
	"time"

	"github.com/redfence/redfence/chaos"
)

// Is a lock still safe when a master comes back from a backup that is older than it?
func oldBackup() chaos.Scenario {
	return chaos.Scenario{
		Name:     "old-backup",
		Title:    "A master is restored from a backup",
		Control:  chaos.Setup{Label: "one Redis", Lock: chaos.SingleNode, Fence: chaos.Unfenced},
		Defended: chaos.Setup{Label: "redfence", Lock: chaos.Redfence, Fence: chaos.Unfenced},
		Expect:   []chaos.Violation{chaos.TwoHolders, chaos.LostUpdate},
		Script: func(s *chaos.Stage) {
			a, b := s.Worker("A"), s.Worker("B")
			s.Master(1).Snapshot()
			a.Acquire("orders", time.Minute)
			a.Read()
			s.Master(1).Restart(true)
			if b.TryAcquire("orders", time.Minute) {
				b.Read()
				b.Write()
				b.Release()
			}
			a.Write()
			a.Release()
		},
	}
}

// This example needs redis-server, so go test runs its scenario in TestScenarios, which can skip.
func ExampleRun() {
	report, err := chaos.Run(context.Background(), chaos.Options{}, oldBackup())
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Print(report)
	if err := report.Save("chaos-report"); err != nil {
		fmt.Println(err)
	}
}

func ExampleScenarios() {
	for _, scenario := range chaos.Scenarios()[:2] {
		fmt.Printf("%s: without the defence, %s\n", scenario.Name, scenario.Expect[0])
	}
	// Output:
	// paused-holder: without the defence, lost update
	// delayed-write: without the defence, lost update
}
