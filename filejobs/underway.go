package filejobs

import "carillon/job"

// UnderWay lists the runs of ordinary jobs that have not ended, by their jobs and planned times.
func (d *Daemon) UnderWay() (tasks []job.Task) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, calls := range d.ordinary {
		for _, c := range calls {
			tasks = append(tasks, c.task)
		}
	}
	return tasks
}
