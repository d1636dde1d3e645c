package console

import (
	"slices"
	"time"

	"carillon/cluster"
	"carillon/job"
	"carillon/service"
)

type clusterPage struct {
	frame
	service.ClusterStatus
	Health     verdict
	AllTimers  timerSummary
	LeaderName string
	Answering  int
	Rows       []memberRow
	// Operable is false when every change would be refused.
	Operable bool
}

type memberRow struct {
	cluster.MemberStatus
	Self         bool
	Verdict      verdict
	Share, Clock string
	Down         *moment
}

func showCluster(v *visit) error {
	status, err := v.svc.ClusterStatus(v.ctx, v.caller)
	if err != nil {
		return err
	}
	page := clusterPage{
		frame: v.frame("cluster", "Cluster"), ClusterStatus: status, Health: healthOf(&status.Status),
		AllTimers: v.summaryOf(status.Timers), Operable: status.Majority && v.caller.Needs(job.RoleOwner) == nil,
	}
	var shards int
	for _, m := range status.Members {
		shards += m.Shards
	}
	for _, m := range status.Members {
		if m.ID == status.Leader {
			page.LeaderName = m.Name
		}
		if m.Reachable {
			page.Answering++
		}
		page.Rows = append(page.Rows, memberRow{
			MemberStatus: m, Self: m.ID == status.Self, Verdict: verdict{Tone: memberTone(m.State), Label: capital(string(m.State))},
			Share: share(float64(m.Shards) / float64(max(shards, 1))), Down: v.clock.at(m.DownSince / 1000),
			Clock: millis(float64(m.ClockOffset.Round(time.Millisecond).Milliseconds())),
		})
	}
	return v.render("cluster", page)
}

func memberTone(state cluster.State) tone {
	switch state {
	case cluster.StateReady:
		return toneGood
	case cluster.StateDrained:
		return toneOff
	case cluster.StateDown, cluster.StateDiskError:
		return toneBad
	}
	return toneWarn
}

func healthOf(s *cluster.Status) verdict {
	ready := func(m cluster.MemberStatus) bool { return m.State == cluster.StateReady }
	switch {
	case !s.Majority:
		return verdict{Tone: toneBad, Label: "No majority", Detail: "only ordinary scripts fire"}
	case s.Paused:
		return verdict{Tone: toneWarn, Label: "Paused", Detail: "only ordinary scripts fire"}
	case s.Leader == "":
		return verdict{Tone: toneWarn, Label: "Electing", Detail: "firings wait for a leader"}
	case !slices.ContainsFunc(s.Members, ready):
		return verdict{Tone: toneBad, Label: "Not ready", Detail: "no member takes shards"}
	case len(s.Warnings) > 0:
		return verdict{Tone: toneWarn, Label: "Degraded", Detail: "jobs are firing"}
	}
	return verdict{Tone: toneGood, Label: "Healthy", Detail: "jobs are firing"}
}

func changeCluster(v *visit) error {
	back, node := v.root+"/cluster", v.param("node")
	switch v.param("do") {
	case "drain":
		return v.finish(v.svc.Drain(v.ctx, v.caller, node, true), back, "The node's shards move to the others. Runs under way stay on it until they end.")
	case "undrain":
		return v.finish(v.svc.Drain(v.ctx, v.caller, node, false), back, "The node takes shards again.")
	case "remove":
		if !v.confirmed() {
			return v.ask("cluster", question{
				"Remove “" + v.svc.NodeName(job.NodeID(node)) + "” for good?",
				"It cannot come back with its data folder. To join again it needs an empty one.", "Remove node", back,
			})
		}
		return v.finish(v.svc.RemoveNode(v.ctx, v.caller, node), back, "The node was removed.")
	case "pause":
		if !v.confirmed() {
			return v.ask("cluster", question{"Pause the whole cluster?", "Nobody's jobs fire until you resume it. Only ordinary scripts go on.", "Pause cluster", back})
		}
		return v.finish(v.svc.Pause(v.ctx, v.caller, true), back, "The cluster was paused.")
	case "resume":
		if v.svc.AwaitsResume() && !v.confirmed() {
			return v.ask("cluster", question{
				"Resume the restored cluster?", "If the old cluster is still running, every job will fire twice.", "Resume cluster", back,
			})
		}
		return v.finish(v.svc.Pause(v.ctx, v.caller, false), back, "The cluster was resumed.")
	}
	return errNoPage
}
