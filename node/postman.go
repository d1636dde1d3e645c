package node

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"carillon/fetcher"
	"carillon/fsm"
	"carillon/job"
	"carillon/notify"
)

const (
	outboxPoll     = 500 * time.Millisecond
	letterPatience = 30 * time.Second
	// Mail and webhooks each have their own senders, so that a dead mail server holds up no webhook.
	mailSenders    = 8
	webhookSenders = 64
)

// postman sends letters from the replicated outbox, on the leader. A letter stays in the outbox until
// its sending is committed, so after a failover it may arrive twice, with the same id, but is not lost.
type postman struct {
	*Node
	sending sync.WaitGroup

	mu   sync.Mutex
	busy map[fsm.Address]bool
	free map[bool]int // By whether it is mail.
}

func (n *Node) postAlerts(ctx context.Context) {
	p := &postman{Node: n, busy: map[fsm.Address]bool{}, free: map[bool]int{true: mailSenders, false: webhookSenders}}
	defer p.sending.Wait()
	for wait := time.Duration(0); n.outboxChanged.wait(ctx, wait) && pause(ctx, outboxPoll/10); {
		unsealed, pending := p.round(ctx)
		for addresses := range slices.Chunk(unsealed, 4096) {
			if _, err := n.Cluster.Propose(ctx, fsm.Seal{Mailboxes: addresses}); err != nil {
				return
			}
		}
		switch {
		case len(unsealed) > 0:
			wait = 0
		case pending:
			wait = outboxPoll
		default:
			wait = forever
		}
	}
}

// round starts the letters that are due, as far as senders are free, and lists the mailboxes to seal.
func (p *postman) round(ctx context.Context) (unsealed []fsm.Address, pending bool) {
	now := time.Now().UnixMilli()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.machine.Read(func(st *fsm.State) {
		for to, box := range st.Mailboxes() {
			if pending = pending || box.Pending() > 0; !box.Ready(now) || p.busy[to] {
				continue
			}
			letter, sealed := st.Letter(to)
			if mail := letter.Channel.Kind == job.Mail; !sealed {
				unsealed = append(unsealed, to)
			} else if p.free[mail] > 0 {
				p.free[mail]--
				p.busy[to] = true
				p.sending.Go(func() { p.send(ctx, to, letter) })
			}
		}
	})
	return unsealed, pending
}

func (p *postman) send(ctx context.Context, to fsm.Address, letter job.Letter) {
	attempt, cancel := context.WithTimeout(ctx, letterPatience)
	err := p.sender.Send(attempt, letter)
	cancel()
	posted := fsm.Posted{To: to, Letter: letter.ID}
	if err != nil && ctx.Err() == nil {
		posted.Problem, posted.Final = err.Error(), errors.Is(err, notify.ErrPermanent)
		p.log.Warn("an alert was not delivered", "user", to.User, "channel", to.Channel, "final", posted.Final, "error", err)
	}
	if ctx.Err() == nil {
		p.metrics.countLetter(letter.Channel.Kind, err)
		_, _ = p.Cluster.Propose(ctx, posted) // It fails only when leadership has passed, and with it the letter.
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.busy, to)
	p.free[letter.Channel.Kind == job.Mail]++
	p.outboxChanged.raiseIf(true)
}

// postWebhook sends a webhook as any job's request is sent, so that it passes the address guard.
func (n *Node) postWebhook(ctx context.Context, j *job.Job) job.Result {
	result, _ := n.fetcher.Do(ctx, job.Task{Job: j, Limits: job.StandardLimits()}, fetcher.Options{})
	return result
}
