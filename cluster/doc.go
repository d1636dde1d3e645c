// Package cluster keeps one [fsm.Machine] the same on every node. It owns Raft, gossip, peer
// connections, forwarding and the leader's duties. It must not know what a job does, when one is
// due, or how history is stored.
//
// # Invariants
//
//   - Only a committed entry authorises anything. Failure detection, clocks and placement decide how
//     punctual the cluster is, never whether it is safe.
//   - A node is its id, which lives in its data folder. Raft's addresses are ids too, and every
//     connection checks the cluster's id and both nodes' ids, so an address may change or be reused.
//   - A command keeps its process and number through every retry, so the state applies it once.
//   - Entries and snapshots are sealed before Raft sees them, under a key that all members share.
//   - An entry that this binary cannot apply stops the node. Nothing after it is applied or snapshotted.
//   - A node that cannot save its term or vote says nothing until it can.
//   - An idle cluster writes nothing: signs of life are messages, not entries.
//
// # Telling dead from busy
//
// No single timeout is both quick after a crash and calm during a burst, so there are three signs. A
// refused connection means that the process is dead, at once. An unanswered TCP handshake means that
// the machine is gone, since a kernel answers however busy the process is. Silence from a process
// that still accepts connections gets five seconds, counted on a clock that stands still while the
// observer itself is not being scheduled.
//
// Raft's own timers are set long, as a backstop. A voter that has lost its leader asks the others,
// and the best placed one stands at once if a majority has lost it too. It does so by handing its own
// Raft the message that a leader sends to pass on its office, so the election itself is Raft's.
//
// # Rejected alternatives
//
//   - Short Raft timeouts: the leader's lease cannot be changed at run time or exceed them, so a
//     saturated leader would depose itself.
//   - Gossip as the failure detector: it takes 6 to 8 s, and tests neither path that a claim needs.
//     It only spreads addresses here.
//   - Reads on Raft's VerifyLeader: it counts non-voters' replies, and does not wait for the state.
//   - A short CommitTimeout, to tell followers of commits: it costs CPU while idle. The leader sends
//     the same empty message when there is news instead.
//   - One multiplexed connection to each peer: a claim would wait behind a history transfer.
//   - A hash ring that ignores who owns what now: under a load bound it also moves shards between
//     members that neither came nor went.
//   - Sealing storage under the cluster key: a rotation would have to rewrite the log.
package cluster
