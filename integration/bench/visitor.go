package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"carillon/job"
	"carillon/protocol"
	"carillon/protocol/chronos"
	"carillon/web/api"
)

// visitor is one user, who reaches a node through each of its interfaces.
type visitor struct {
	name, binary, addr, adminKey string
	values                       map[string]string // For the placeholders.
	browser                      http.Client
	thrift                       *protocol.Client
	job                          *chronos.JobIdentifier
}

func newVisitor(ctx context.Context, o *options, s *subject, name string, user job.UserID, id job.ID) (*visitor, error) {
	key, err := s.rest.As(user).CreateKey(ctx, api.Key{})
	if err != nil {
		return nil, err
	}
	v := &visitor{name: name, binary: o.binary, addr: s.rest.Addr(), adminKey: s.adminKey(), job: &chronos.JobIdentifier{UserId: int64(user), JobId: int64(id)}}
	v.values = map[string]string{"key": key.Secret, "user": fmt.Sprint(user), "job": fmt.Sprint(id), "file": filepath.Join(s.dir, "jobs.toml")}
	v.browser.Jar, _ = cookiejar.New(nil) // It never fails.
	v.browser.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	v.thrift, err = protocol.Dial(ctx, s.thrift[0])
	return v, err
}

// do carries out one operation, and returns the start of its answer.
func (v *visitor) do(ctx context.Context, op operation) ([]byte, error) {
	request := op.request
	for name, value := range v.values {
		request = strings.ReplaceAll(request, "{"+name+"}", value)
	}
	switch op.face {
	case "REST":
		return v.send(ctx, "", v.values["key"], request)
	case "Admin":
		return v.send(ctx, "", v.adminKey, request)
	case "Console":
		return v.send(ctx, "/ui", "", request)
	case "CLI":
		return nil, v.command(ctx, request)
	}
	return nil, v.call(ctx, request)
}

// send takes a method, a path and perhaps a body. A form that has worked leads on to another page, which is not fetched.
func (v *visitor) send(ctx context.Context, root, key, request string) ([]byte, error) {
	parts := append(strings.SplitN(request, " ", 3), "")
	r, err := http.NewRequestWithContext(ctx, parts[0], v.addr+root+parts[1], strings.NewReader(parts[2]))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded") // The REST API does not look.
	r.Header.Set("Authorization", "Bearer "+key)
	answer, err := v.browser.Do(r)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	start, err := io.ReadAll(io.LimitReader(answer.Body, 4096))
	_, rest := io.Copy(io.Discard, answer.Body)
	ledOn := answer.StatusCode == http.StatusSeeOther && r.Method == http.MethodPost &&
		(parts[1] == "/logout" || !strings.HasPrefix(answer.Header.Get("Location"), "/ui/login"))
	if answer.StatusCode != http.StatusOK && !ledOn {
		return nil, fmt.Errorf("%s: %s", answer.Status, start)
	}
	return start, job.First(err, rest)
}

func (v *visitor) command(ctx context.Context, line string) error {
	line, file, kept := strings.Cut(line, " > ")
	cmd := exec.CommandContext(ctx, v.binary, strings.Fields(line)...)
	var notes bytes.Buffer
	cmd.Env, cmd.Stderr = []string{"CARILLON_ADDR=" + v.addr, "CARILLON_KEY=" + v.values["key"]}, &notes
	if kept {
		out, err := os.Create(file)
		if err != nil {
			return err
		}
		defer out.Close()
		cmd.Stdout = out
	}
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%w: %s", err, &notes)
	}
	return nil
}

// call makes a Thrift call.
func (v *visitor) call(ctx context.Context, method string) (err error) {
	node, user := v.thrift.Generated(), v.job.UserId
	spare := newJob(1<<30, int(user), v.values["url"])
	spare.Enabled = false
	switch method {
	case "getJobsForUser":
		_, err = node.GetJobsForUser(ctx, user)
	case "getJobDetails":
		_, err = node.GetJobDetails(ctx, v.job)
	case "getJobLog":
		_, err = node.GetJobLog(ctx, v.job, 50)
	case "getJobLog of all jobs":
		_, err = node.GetJobLog(ctx, &chronos.JobIdentifier{UserId: user}, 50)
	case "getJobLogDetails":
		run, _ := strconv.ParseInt(v.values["jobLogId"], 10, 64) // The node refuses a 0.
		planned, _ := strconv.ParseInt(v.values["datePlanned"], 10, 64)
		_, month, day := time.Unix(planned, 0).UTC().Date()
		_, err = node.GetJobLogDetails(ctx, user, int16(day), int16(month-1), run)
	case "getNotifications":
		_, err = node.GetNotifications(ctx, user, 50)
	case "getTimeSeriesData":
		_, err = node.GetTimeSeriesData(ctx, v.job, 0.99)
	case "getUserScheduleLoad":
		_, err = node.GetUserScheduleLoad(ctx, user)
	case "getUserInfoForAllUsers":
		_, err = node.GetUserInfoForAllUsers(ctx)
	case "createOrUpdateJob":
		err = v.thrift.Save(ctx, spare)
	case "deleteJob":
		err = node.DeleteJob(ctx, &chronos.JobIdentifier{UserId: user, JobId: int64(spare.ID)})
	case "submitJobTestRun":
		test := &chronos.Job{Identifier: v.job, Data: &chronos.JobData{URL: spare.URL}}
		v.values["handle"], err = node.SubmitJobTestRun(ctx, test, "")
	case "getJobTestRunStatus":
		_, err = node.GetJobTestRunStatus(ctx, v.values["handle"])
	case "deleteJobTestRun":
		err = node.DeleteJobTestRun(ctx, v.values["handle"])
	case "moveJobsFromUserFolder":
		err = node.MoveJobsFromUserFolder(ctx, user, 7, 0)
	case "updateUserGroupId":
		err = node.UpdateUserGroupId(ctx, user, int64(job.ChronosGroup))
	case "disableJobsForUser":
		err = node.DisableJobsForUser(ctx, user)
	default:
		err = fmt.Errorf("there is no Thrift call %s", method)
	}
	return err
}
