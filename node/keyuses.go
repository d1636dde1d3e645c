package node

import (
	"context"
	"time"
)

// recordKeyUses commits when keys were last used. It writes nothing while no key is used.
func (n *Node) recordKeyUses(ctx context.Context) {
	// The pause gathers the first uses of many keys into one command.
	for fresh := signal(n.Service.FreshKeyUses()); fresh.wait(ctx, time.Minute); pause(ctx, time.Second) {
		n.Service.RecordKeyUses(ctx, false)
	}
}

// recordLastKeyUses commits what this process alone knows, before it ends.
func (n *Node) recordLastKeyUses() {
	ctx, cancel := context.WithTimeout(context.Background(), 500*time.Millisecond)
	defer cancel()
	n.Service.RecordKeyUses(ctx, true)
}
