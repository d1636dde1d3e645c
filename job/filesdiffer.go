package job

// EventFilesDiffer says that the nodes have had different files for one cluster-scoped script for longer than
// a deploy takes. Its Run is no history entry: it names the script, and its Text says which nodes differ.
const EventFilesDiffer Event = 16
