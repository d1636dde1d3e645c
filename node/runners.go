package node

import (
	"slices"

	"carillon/job"
)

// A runner takes tasks of one kind, and returns a call for each, in their order.
type runner func([]job.Task) []job.Call

// runners has the runner of each kind of job, by kind.
type runners []runner

func (n *Node) runners() runners {
	return runners{job.HTTP: n.fetcher.Prepare, job.Script: n.files.Prepare}
}

// prepare hands each task to its runner. A runner gets its tasks together, so that it can plan for a burst.
func (r runners) prepare(tasks []job.Task) []job.Call {
	if len(tasks) == 0 {
		return nil
	}
	if kind := tasks[0].Job.Kind(); !slices.ContainsFunc(tasks, func(t job.Task) bool { return t.Job.Kind() != kind }) {
		return r[kind](tasks) // A burst is spared the copy.
	}
	calls := make([]job.Call, len(tasks))
	for kind, prepare := range r {
		var own []job.Task
		var places []int
		for i, task := range tasks {
			if task.Job.Kind() == job.Kind(kind) {
				if own == nil {
					own, places = make([]job.Task, 0, len(tasks)-i), make([]int, 0, len(tasks)-i)
				}
				own, places = append(own, task), append(places, i)
			}
		}
		for i, call := range prepare(own) {
			calls[places[i]] = call
		}
	}
	return calls
}
