package service

import (
	"context"
	"sync"

	"carillon/cluster"
	"carillon/filejobs"
	"carillon/fsm"
	"carillon/job"
)

// NodeFiles is one node's .godoit files.
type NodeFiles struct {
	Node job.NodeID `cbor:"-"`
	Name string     `cbor:"-"`
	// Problem is why the node could not be asked, if it could not.
	Problem string          `cbor:"-"`
	Report  filejobs.Report `cbor:"1,keyasint,omitzero"`
	Running map[job.ID]int  `cbor:"2,keyasint,omitzero"`
	// Health is that of each enabled job.
	Health map[job.ID]job.Health `cbor:"-"`
}

const listFiles cluster.Method[struct{}, NodeFiles] = "files"

func (s *Service) localFiles(context.Context, struct{}) (NodeFiles, error) {
	return NodeFiles{Report: s.parts.Files.Report(), Running: s.parts.Files.Running()}, nil
}

// Files asks every member for its file jobs, for an administrator. A script's history, RunNow and
// Cancel go by the job id in the report.
func (s *Service) Files(ctx context.Context, c Caller) ([]NodeFiles, error) {
	members, err := read(ctx, s, &c, fsm.Oversee, func(st *fsm.State) ([]fsm.Member, error) { return st.Members(), nil })
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, peerPatience)
	defer cancel()
	all := make([]NodeFiles, len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		asking.Go(func() {
			files, err := listFiles.Call(ctx, s.parts.Cluster, m.ID, struct{}{})
			if err != nil {
				files.Problem = "the node does not answer"
			}
			files.Node, files.Name, files.Health = m.ID, m.Name, map[job.ID]job.Health{}
			if files.Running == nil {
				files.Running = map[job.ID]int{}
			}
			s.parts.Machine.Read(func(st *fsm.State) {
				for _, id := range st.ScriptsOf(m.ID) {
					files.Health[id] = st.Job(id).Health
				}
				for f := range st.Flights() {
					if f.Node == m.ID && f.Kind() == job.Script {
						files.Running[f.Job.ID]++
					}
				}
			})
			all[i] = files
		})
	}
	asking.Wait()
	return all, nil
}

// scriptOrder starts an ordinary script, or cancels its runs.
type scriptOrder struct {
	Job    job.ID `cbor:"1,keyasint,omitzero"`
	Cancel bool   `cbor:"2,keyasint,omitzero"`
}

const controlScript cluster.Method[scriptOrder, int] = "script"

func (s *Service) localScript(_ context.Context, order scriptOrder) (int, error) {
	if order.Cancel {
		return s.parts.Files.Cancel(order.Job), nil
	}
	return 1, s.parts.Files.RunNow(order.Job)
}

// toLocalScript checks that the caller may control the job. If it is an ordinary script, which no
// claim governs, it passes the order to that script's node and returns the number of runs affected.
func (s *Service) toLocalScript(ctx context.Context, c Caller, order scriptOrder) (runs int, local bool, err error) {
	node, err := read(ctx, s, &c, fsm.Operate, func(st *fsm.State) (job.NodeID, error) {
		if e, err := ownEntry(st, c, order.Job); err != nil || !e.Job.Local {
			return "", err
		}
		return st.Holders(order.Job)[0], nil
	})
	if node == "" {
		return 0, false, err
	}
	ctx, cancel := context.WithTimeout(ctx, peerPatience)
	defer cancel()
	runs, err = controlScript.Call(ctx, s.parts.Cluster, node, order)
	return runs, true, err
}
