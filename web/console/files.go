package console

import (
	"slices"
	"strings"

	"carillon/filejobs"
	"carillon/job/schedule"
	"carillon/service"
)

// filesShown bounds one node's list. A search finds the rest.
const filesShown = 200

type filesPage struct {
	frame
	Nodes  []nodeFiles
	Search string
	Any    bool // Some node has a directory, a problem or no answer.
}

type nodeFiles struct {
	Name, Problem string
	Agent         bool
	Scanned       *moment
	Problems      []filejobs.Problem // Those that are not one file's.
	Files         []fileRow
	More          int
}

type fileRow struct {
	*filejobs.File
	Href, Schedule string // A file that is switched off has no page.
	State          verdict
	Last, Due      *moment
}

func showFiles(v *visit) error {
	nodes, err := v.svc.Files(v.ctx, v.caller)
	if err != nil {
		return err
	}
	page := filesPage{frame: v.frame("files", "File jobs"), Search: v.param("q")}
	slices.SortStableFunc(nodes, func(a, b service.NodeFiles) int { return strings.Compare(a.Name, b.Name) })
	for _, node := range nodes {
		n := nodeFiles{Name: node.Name, Agent: node.Node.OfAgent(), Problem: node.Problem, Scanned: v.clock.at(node.Report.Scanned)}
		isFile := map[string]bool{}
		for file := range node.Report.Files() {
			isFile[file.Path] = true
			switch {
			case !containsFold(file.Path, page.Search):
			case len(n.Files) == filesShown:
				n.More++
			default:
				n.Files = append(n.Files, v.fileRowOf(&node, file))
			}
		}
		for _, problem := range node.Report.Problems() {
			if !isFile[problem.Path] {
				n.Problems = append(n.Problems, problem)
			}
		}
		page.Any = page.Any || len(node.Report.Directories) > 0 || n.Problem != "" || n.Problems != nil
		page.Nodes = append(page.Nodes, n)
	}
	return v.render("files", page)
}

func containsFold(text, part string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(strings.TrimSpace(part)))
}

func (v *visit) fileRowOf(node *service.NodeFiles, file *filejobs.File) fileRow {
	health, known := node.Health[file.ID]
	row := fileRow{File: file, State: stateOf(file.Enabled, health), Last: v.clock.at(health.LastStarted), Due: v.clock.at(file.Next)}
	if known {
		row.Href = v.jobLink(file.ID)
	}
	if rest, isStep := strings.CutPrefix(file.When(), "after "); isStep {
		row.Schedule = "After " + rest
	} else if file.Spec != "" {
		row.Schedule = describe(schedule.Spec{Cron: file.Spec, Zone: file.Zone})
	}
	switch node.State(file) {
	case service.FileOn:
	case service.FileBroken:
		row.State = verdict{Tone: toneBad, Label: "Has errors"}
	case service.FileOff:
		row.State.Label = "Switched off"
	case service.FileStopped:
		row.State = verdict{Tone: toneBad, Label: "Stopped"}
	case service.FileUnknown:
		row.State = verdict{Tone: toneBad, Label: "Unknown"}
	case service.FileRunning:
		row.State = verdict{Tone: toneBusy, Label: "Running"}
	}
	return row
}
