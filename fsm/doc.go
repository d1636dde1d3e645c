// Package fsm is the replicated state, with the commands that change it and its snapshots.
//
// Applying a command reads no clock, zone data or random source and does no I/O, so every node and
// every replay reach the same state. The time arrives in the command, stamped by the leader. The
// package does not know Raft: any ordered log will do, and the simulation uses a slice.
//
// # Invariants
//
//   - Each job has a [Ledger] of the planned times that were handed out. A [Claim] is granted only
//     for a time outside it, so no firing starts twice, whoever owns the shard and whatever the clocks say.
//   - A claim names the point that it planned from, which must be where the ledger stands. So a firing
//     cannot be stepped over: it is claimed, or listed as missed, or falls in a [job.Lapse].
//   - A granted firing is a [Flight] until it is closed, and every way of closing one makes a history entry.
//   - A firing ends once, in the command that closes its last flight. That command gives each step after it a flight
//     or a history entry.
//   - From version 2, no command walks all of a user's jobs: a longer change is stored, and goes on by [Proceed].
//   - A repeated command gets its first answer and changes nothing, and so does a refused one.
//   - A command names its [Actor], whose rights are judged as it is applied.
//   - From version 2, a command that a person can cause puts a [job.Change] on the trail: see trail.go.
//   - Under a released format version, a command does what it did in that release, and stores nothing
//     newer. So old logs replay, and old and new binaries can apply one log side by side.
//   - A timer fires once for each time that it is set for. It is deleted or marked as failed in the command that ends its firing.
//   - Other packages see jobs only as [Entry] values, and know nothing of how the catalog is held.
//
// # Why claims list their firings
//
// A claim could be one watermark for a whole shard, and be smaller. But then only a reader of zone
// data could say what a vanished node had held, and nodes may differ in that. With the list, the
// state itself can turn them into unknown entries, judge overlap and schedule retries. A firing
// costs about 25 bytes in its claim, a quarter of what its result costs.
package fsm
