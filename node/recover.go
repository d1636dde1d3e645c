package node

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"carillon/cluster"
	"carillon/history"
	"carillon/job"
)

func historyDir(dataDir string) string { return filepath.Join(dataDir, "history") }

// Recover is [cluster.Recover], with the results in the log written to history before the log goes.
func Recover(dataDir string) error {
	return cluster.Recover(dataDir, func(records []job.Record) error {
		// The node's settings are not known here, so nothing is removed to meet them.
		store, err := history.Open(history.Config{Dir: historyDir(dataDir), RetainDays: 1 << 20, MaxBytes: 1 << 60, Reserve: 1})
		if err != nil {
			return fmt.Errorf("opening history: %w", err)
		}
		for _, record := range records {
			if store.Append(record); store.Status().Backlog > 1<<16 { // A full queue would drop records.
				err = errors.Join(err, store.Flush(context.Background()))
			}
		}
		return errors.Join(err, store.Flush(context.Background()), store.Close())
	})
}
