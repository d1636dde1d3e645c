package main

import (
	"context"
	"fmt"
	"time"

	"carillon/job"
	"carillon/web/api"
)

const demoBackupEvery = 10 * time.Second

// addCheckIn makes a check-in, and returns its ping path.
func (d *demo) addCheckIn(ctx context.Context) (string, error) {
	j := job.Usual()
	j.StoredKind, j.Name, j.Title, j.PingID = job.CheckIn, "backup", "Back up the database", job.NewPingID()
	j.Period, j.Grace = job.Seconds(demoBackupEvery.Seconds()), 5
	_, err := d.nodes[0].api.CreateJob(ctx, api.DetailsOf(&j))
	return j.PingPath(), err
}

// backUp plays the host that does the check-in's work. It leaves out every sixth run, to show a ping that does not come.
func (d *demo) backUp(ctx context.Context, path string) {
	run := 0
	every(ctx, demoBackupEvery, func() bool {
		if run++; run%6 == 0 {
			return false
		}
		for _, n := range d.nodes {
			if n.api.Ping(ctx, path, "0", fmt.Sprint(run), []byte("Dumped 14 tables.\n")) == nil {
				break
			}
		}
		return false
	})
}
