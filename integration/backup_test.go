package integration

import (
	"os"
	"path/filepath"
	"testing"

	"filippo.io/age"

	"carillon/web/api"
)

func TestAnEncryptedBackupBringsBackSecretsAndDestinations(t *testing.T) {
	t.Parallel()
	live, target, dir := newNode(t, "live").start(), newTarget(t), t.TempDir()
	must(live.api().SetSecret(t.Context(), "token", api.SecretChange{Value: new("classified"), Hosts: []string{"127.0.0.1"}}))(t)
	live.cli("destination", "set", "shop", "--host", "127.0.0.1", "--concurrency", "3")
	live.cli("job", "add", target.url("/order"), "--name", "order", "--cron", "0 0 29 2 *", "--destination", "shop", "--header", "X-Token: %secret:token%")
	shown := live.cli("destination", "show", "shop")

	identity, backup, keyFile := must(age.GenerateHybridIdentity())(t), filepath.Join(dir, "backup.age"), filepath.Join(dir, "key.txt")
	check(t, os.WriteFile(keyFile, []byte(identity.String()), 0o600))
	live.cli("backup", "save", backup, "--recipient", identity.Recipient().String())
	live.kill()

	restored := newNode(t, "restored")
	restored.key = live.key
	restored.cli("backup", "restore", backup, "--data-dir", restored.dir, "--identity", keyFile)
	restored.wantNotOnDisk("classified")
	restored.start().cli("cluster", "resume")
	if got := restored.cli("destination", "show", "shop"); got != shown {
		t.Errorf("the destination was\n%s\nand is\n%s", shown, got)
	}
	restored.cli("job", "run", "order", "--wait")
	if got := target.at("/order"); len(got) != 1 || got[0].header.Get("X-Token") != "classified" {
		t.Errorf("the target got %+v", got)
	}
}
