// Package storage is what a node keeps on disk for its cluster: the data folder, Raft's log and
// snapshots with their sealing, and backups. It also feeds the log to an [fsm.Machine]. It talks to
// no other node, and does not run Raft.
//
// # Invariants
//
//   - Entries and snapshots are sealed before Raft sees them, under a [Key] that all members share.
//     So members copy them to each other as they are, and neither holds a secret in the clear.
//   - A folder belongs to a cluster once its identity names one. That is saved last, so a crash while
//     founding, joining or restoring never leaves a member with half a log.
//   - The small files are replaced whole and synced, and only their owner can read them.
//   - What is stored is decoded strictly. An entry or snapshot that this binary cannot read in full
//     halts the [Applier], and nothing after it is applied or snapshotted.
//   - No file carries the version of the binary that wrote it, only that of its own format and of the
//     state in it. So a node can go back to its old binary until the cluster's upgrade is finished.
//   - A node that cannot save its term or vote says nothing until it can.
//   - A member starts without writing, since its disk may be full.
//
// # Rejected alternatives
//
//   - Sealing under the cluster key: a rotation would have to rewrite the log.
//   - Raft's own trigger for snapshots: it counts entries, and ours range from bytes to megabytes.
package storage
