package fsm

import (
	"slices"

	"carillon/job"
)

// Under format version 1 a mailbox has one pause for all its jobs, which grows with every letter.

func (st *step) postInVersion1(to Address, alert job.Alert) {
	st.changeMailbox(to, func(box *Mailbox) {
		if box.Pending() == 0 {
			if st.stamp > box.Due+box.Gap {
				box.Gap = 0
			}
			box.Due = max(box.Due, st.stamp+gather.Milliseconds())
		}
		if len(box.Open.Alerts) < maxListed {
			box.Open.Alerts = append(slices.Clip(box.Open.Alerts), alert)
		} else {
			box.Open.count(alert.Event)
		}
	})
}

func gapInVersion1(box *Mailbox, op Posted) int64 {
	if op.Problem == "" && box.Problem != "" {
		return longer(0, maxGap) // The pause had grown for the channel's failures, not for the alerts.
	}
	return longer(box.Gap, maxGap)
}
