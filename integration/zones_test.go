package integration

import (
	"bytes"
	bigendian "encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"carillon/web/api"
)

// zoneData makes a folder for ZONEINFO in which the zone Test/Town is always so many seconds ahead of UTC.
func zoneData(t *testing.T, offset int32) string {
	file := bytes.NewBufferString("TZif")
	file.Write(make([]byte, 16+4*4)) // Version 1, with no transitions.
	check(t, bigendian.Write(file, bigendian.BigEndian, []int32{1, 4, offset}))
	file.WriteString("\x00\x00TST\x00")
	dir := t.TempDir()
	check(t, os.Mkdir(filepath.Join(dir, "Test"), 0o700))
	check(t, os.WriteFile(filepath.Join(dir, "Test", "Town"), file.Bytes(), 0o600))
	return "ZONEINFO=" + dir
}

// A restart with new zone data is, to the job, the same as a move of its shard to a node that has them.
func TestOtherZoneDataDoNotRepeatADailyFiring(t *testing.T) {
	t.Parallel()
	const shift = 3
	n, target := newNode(t, "a"), newTarget(t)
	n.env = []string{zoneData(t, shift)}
	n.start()
	daily := func(path string, at time.Time) {
		cron := fmt.Sprintf("%d %d %d * * *", at.Second(), at.Minute(), at.Hour())
		n.addJob(target.url(path), cron, func(j *api.JobDetails) { j.Schedule.Timezone = "Test/Town" })
	}
	wall := time.Now().UTC().Add((5 + shift) * time.Second)
	daily("/daily", wall)
	eventually(t, "the firing", func() bool { return len(target.at("/daily")) > 0 })
	n.stop()

	n.env = []string{zoneData(t, 0)}
	n.start()
	daily("/later", time.Now().UTC().Add((3+shift)*time.Second))
	eventually(t, "a later job's firing", func() bool { return len(target.at("/later")) > 0 })
	if got := target.at("/daily"); len(got) != 1 {
		t.Errorf("the job fired for %d and again for %d", got[0].planned, got[1].planned)
	}
}
