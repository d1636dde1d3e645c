package integration

import "testing"

func TestCronTextThroughAnUpgrade(t *testing.T) {
	t.Parallel()
	const nowhere, eventBridges = "http://127.0.0.1:1/", "0 12 * * ? *"
	n := newNode(t, "a")
	n.binary = releasedBinary(t)
	n.start().cli("job", "add", nowhere, "--name", "kept", "--cron", eventBridges)
	n.stop()
	n.binary = binary(t)
	n.start().cli("job", "edit", "kept", "--title", "Kept")
	wantParts(t, n.cli("job", "show", "kept"), "At minute 12 of every hour")
	n.cliFails(`write "0 12 * * *"`, "job", "add", nowhere, "--cron", eventBridges)

	n.cliFails("`carillon cluster upgrade finish`", "job", "add", nowhere, "--cron", "0 9 LW * *")
	n.cli("cluster", "upgrade", "finish")
	n.cli("job", "add", nowhere, "--cron", "0 9 LW * *")
}
