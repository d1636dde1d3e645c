// Package peer connects the nodes of a cluster. It finds a node by its id, secures the connection,
// agrees on a version, and carries typed calls and Raft's streams. It knows nothing of what they mean.
//
// A node has one cluster address. Gossip uses its port, and everything else the next one.
//
// # Invariants
//
//   - Every connection is TLS 1.3, and each side proves that it holds a cluster key that the other
//     accepts. No name or date is checked, so a wrong clock does no harm.
//   - The first message each way is a [Greeting]. It checks the cluster's id and both nodes' ids, so an
//     address may change or pass to another node.
//   - A connection speaks the highest version that both sides know, and is refused if there is none.
//   - A request loses nothing on its way. The sender refuses one that sets a field newer than the
//     connection's version, and the receiver decodes strictly. Greetings and responses are decoded
//     leniently, so a new field in them must be one that an older node can do without.
//   - A call is sent at most once. Only the caller knows whether it is safe to repeat.
//   - A node that holds the key but is not in the cluster may call only the methods opened to it.
//   - When the network's context ends, the peer port and every link close at once, so that the other
//     nodes need no timeout to notice.
//
// # Rejected alternatives
//
//   - One multiplexed connection to each peer: a claim would wait behind a history transfer.
//   - Equal versions on both sides: no cluster could then be upgraded one node at a time.
//   - Gossip as the failure detector: it takes 6 to 8 s, and tests neither path that a claim needs.
//     It only spreads addresses here.
package peer
