package node

import (
	"context"
	"time"

	"carillon/fsm"
)

const choresEvery = time.Second

// finishChores completes, on the leader, the changes to all of a user's jobs whose caller or node has gone.
func (n *Node) finishChores(ctx context.Context) {
	for pause(ctx, choresEvery) {
		for _, user := range fsm.Get(n.machine, (*fsm.State).UsersWithChores) {
			_ = n.Service.FinishChores(ctx, user) // What is left stays in the state, for the next round.
		}
	}
}
