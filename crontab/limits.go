package crontab

import (
	"fmt"
	"math"
	"strconv"

	"carillon/job"
)

const connectTimeoutNote = "the limit on connecting is dropped: a job has one timeout for the whole request"

func (r *request) setTimeout(text string) (err error) {
	if r.job.Timeout, err = r.parseSeconds(text); r.job.Timeout == 0 {
		r.job.Timeout = job.New().Timeout
	}
	return err
}

func (r *request) setRetries(count uint64) {
	r.job.Retry.Count = int32(min(count, job.MaxRetries))
	if count > job.MaxRetries {
		r.note(fmt.Sprintf("a job retries at most %d times", job.MaxRetries))
	}
	if count > 0 {
		r.note("any failure is retried, not only a passing one, and each wait is twice the last")
	}
}

// setBackoff expects the retries to be settled. Both clients first wait a second unless they are told otherwise.
func (r *request) setBackoff(first job.Seconds) {
	if r.job.Retry.Count > 0 {
		r.job.Retry.Backoff = min(max(first, 1), job.MaxBackoff)
	}
}

func (r *request) setMaxHops(text string) error {
	hops, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return fmt.Errorf("%q is not a count", text)
	}
	r.maxHops = &hops
	return nil
}

func (r *request) parseSeconds(text string) (job.Seconds, error) {
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(seconds) || seconds < 0 || seconds > math.MaxInt32 {
		return 0, fmt.Errorf("%q is not a number of seconds", text)
	}
	if seconds != math.Ceil(seconds) {
		r.note("times are rounded up to whole seconds")
	}
	return job.Seconds(math.Ceil(seconds)), nil
}

func parseCount(text string) (uint64, error) {
	count, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%q is not a count", text)
	}
	return count, nil
}
