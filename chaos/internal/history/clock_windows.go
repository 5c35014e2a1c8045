package history

import (
	"time"

	"golang.org/x/sys/windows"
)

func machineTime() time.Duration { return windows.DurationSinceBoot() }
