package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"carillon/job"
	"carillon/web/api"
	"carillon/web/client"
)

// startDemoTarget serves the URLs that the demo's jobs call. Closing the server ends it.
func startDemoTarget() (*http.Server, error) {
	listener, err := net.Listen("tcp", loopback(0))
	if err != nil {
		return nil, err
	}
	answer := func(w http.ResponseWriter, status int, body string) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprintln(w, body)
	}
	var flakyCalls atomic.Int64
	mux := http.NewServeMux()
	mux.HandleFunc("/ok", func(w http.ResponseWriter, _ *http.Request) { answer(w, http.StatusOK, `{"status": "ok"}`) })
	mux.HandleFunc("/slow", func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-time.After(3*time.Second + rand.N(3*time.Second)):
			answer(w, http.StatusOK, `{"status": "done"}`)
		case <-r.Context().Done():
		}
	})
	mux.HandleFunc("/flaky", func(w http.ResponseWriter, _ *http.Request) {
		if flakyCalls.Add(1)%3 == 1 {
			answer(w, http.StatusServiceUnavailable, `{"error": "busy, try again"}`)
		} else {
			answer(w, http.StatusOK, `{"status": "ok"}`)
		}
	})
	mux.HandleFunc("/broken", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusInternalServerError, `{"error": "this target always fails"}`)
	})
	server := &http.Server{Addr: listener.Addr().String(), Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go server.Serve(listener) //nolint:errcheck // A target that breaks shows as failing jobs.
	return server, nil
}

const (
	demoScriptName = "Rotate logs"
	demoScript     = `#!/bin/sh
#:godoit cronspec */10 * * * * *
#:godoit scope cluster
echo "Every node has this file, but each firing runs on one."
echo "This one ran from $0"
`
)

func writeDemoScript(dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, demoScriptName+".godoit"), []byte(demoScript), 0o700)
}

// addDemoJobs makes one job of each sort: good, slow, flaky, failing and rare, and a chain of three.
func addDemoJobs(ctx context.Context, c *client.Client, target string) error {
	shop, err := c.CreateFolder(ctx, "Shop")
	if err != nil {
		return err
	}
	plain := func(title, cron, path string) api.JobDetails {
		j := api.NewJob()
		j.Title, j.URL, j.Schedule.Cron, j.Enabled, j.SaveResponses = title, target+path, cron, true, true
		j.Notification.OnFailure, j.Notification.OnSuccess = true, true
		return j
	}
	slow := plain("Rebuild search index", "*/5 * * * * *", "/slow")
	slow.Own.SkipOverlap, slow.RequestTimeout, slow.FolderID = true, 8, shop
	flaky := plain("Sync inventory", "*/10 * * * * *", "/flaky")
	flaky.Own.Retry, flaky.FolderID = job.Retry{Count: 2, Backoff: 2}, shop
	invoices := plain("Send invoices", "0 9 * * MON-FRI", "/ok")
	invoices.Schedule.Timezone, invoices.FolderID = "Europe/Berlin", shop
	invoices.RequestMethod, invoices.ExtendedData.Body = job.Post, `{"planned": %carillon:planned%}`
	invoices.ExtendedData.Headers = api.Headers{"Content-Type": "application/json"}
	orders, report := plain("Export orders", "*/10 * * * * *", "/ok"), plain("Build sales report", "", "/ok")
	orders.Name, report.Name, report.After = "orders", "report", api.Names{"orders"}
	mail := plain("Mail sales report", "", "/ok")
	mail.Name, mail.After = "mail", api.Names{"report"}
	for _, j := range []api.JobDetails{
		orders, report, mail,
		plain("Heartbeat", "*/2 * * * * *", "/ok"), slow, flaky, plain("Export to the old CRM", "*/15 * * * * *", "/broken"), invoices,
	} {
		if _, err := c.CreateJob(ctx, j); err != nil {
			return err
		}
	}
	return nil
}
