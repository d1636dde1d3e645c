package node

import "github.com/KimMachineGun/automemlimit/memlimit"

// defaultTimerMemory is a third of what the process can have. The rest is for the collector, bursts and snapshots.
func defaultTimerMemory() int64 {
	const ifUnknown = 1 << 30
	have, err := memlimit.FromSystem()
	if err != nil {
		have = ifUnknown
	}
	if limit, err := memlimit.FromCgroup(); err == nil { // It may be above what the machine has.
		have = min(have, limit)
	}
	return int64(have / 3)
}
