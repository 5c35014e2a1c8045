package measure

import (
	"cmp"
	"context"
	"os"
	"runtime"
	"strings"

	"github.com/shirou/gopsutil/v4/cpu"
)

// Machine describes where the clients ran.
type Machine struct {
	CPU        string `json:"cpu"`
	Cores      int    `json:"cores"`
	Platform   string `json:"platform"`
	Go         string `json:"go"`
	GOMAXPROCS int    `json:"gomaxprocs"`
	GOGC       string `json:"gogc"`
}

func thisMachine(ctx context.Context) Machine {
	m := Machine{
		CPU: "unknown CPU", Cores: runtime.NumCPU(), Platform: runtime.GOOS + "/" + runtime.GOARCH,
		Go: runtime.Version(), GOMAXPROCS: runtime.GOMAXPROCS(0), GOGC: cmp.Or(os.Getenv("GOGC"), "100"),
	}
	if cpus, _ := cpu.InfoWithContext(ctx); len(cpus) > 0 { // only a label
		m.CPU = strings.TrimSpace(cpus[0].ModelName)
	}
	return m
}

// liveMemory counts stacks too, or a goroutine for each lock would look free.
func liveMemory() float64 {
	runtime.GC()
	runtime.GC() // which empties the sync.Pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc + stats.StackInuse)
}

func allocations() float64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.Mallocs)
}
