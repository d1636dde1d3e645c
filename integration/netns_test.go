package integration

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"carillon/testenv"
)

// sandboxVariable holds the program under test, in a test process that runs in a sandbox.
const sandboxVariable = "TEST_SANDBOX_BINARY"

// sandboxed runs the calling test again in user, network, mount and process namespaces of its own.
// Nothing that it sends can leave them, and all that it makes ends with them. It returns true in there,
// and false outside once that run is over. The program is built outside.
func sandboxed(t *testing.T, program func(testing.TB) string) bool {
	t.Helper()
	if path := os.Getenv(sandboxVariable); path != "" {
		buildOnce = func() (string, error) { return path, nil }
		shell(t, networkSetUp)
		return true
	}
	if runtime.GOOS != "linux" {
		testenv.SkipBecause(t, "only Linux has namespaces")
	}
	testenv.Need(t, "unshare", "mount", "ip", "nft")
	unshare := func(args ...string) *exec.Cmd {
		flags := []string{"--map-root-user", "--net", "--mount", "--pid", "--mount-proc", "--kill-child"}
		return exec.CommandContext(t.Context(), "unshare", append(flags, args...)...)
	}
	if out, err := unshare("sh", "-ec", networkSetUp+plugIn(1)+"nft add table inet trial").CombinedOutput(); err != nil {
		testenv.SkipBecause(t, fmt.Sprintf("cannot make namespaces with a bridge and a firewall here: %v\n%s", err, out))
	}
	cmd := unshare(os.Args[0], "-test.run=^"+regexp.QuoteMeta(t.Name())+"$", "-test.v",
		fmt.Sprint("-seed=", *faultSeed), fmt.Sprint("-faults=", *faultCount), "-only="+*faultFilter)
	cmd.Env = append(os.Environ(), sandboxVariable+"="+program(t), "TMPDIR="+t.TempDir())
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	check(t, cmd.Run())
	return false
}

// The sandbox's own address is on a bridge, and each machine is a namespace that is plugged into it.
// Without a MAC address of its own a bridge takes its lowest port's, so a new machine could cut off an old one.
const (
	subnet       = "10.77.0.0/16"
	bridgeIP     = "10.77.0.1"
	networkSetUp = `
		mount -t tmpfs tmpfs /run
		ip link set lo up
		ip link add name lan address 02:00:00:00:00:01 type bridge
		ip addr add ` + bridgeIP + `/16 dev lan
		ip link set lan up
	`
)

func machineIP(number int) string { return fmt.Sprintf("10.77.%d.%d", 1+number/200, 1+number%200) }

func plugIn(number int) string {
	return fmt.Sprintf(`
		ip netns add m%[1]d
		ip link add name port%[1]d type veth peer name eth0 netns m%[1]d
		ip link set port%[1]d master lan up
		ip -n m%[1]d addr add %[2]s/16 dev eth0
		ip -n m%[1]d link set eth0 up
		ip -n m%[1]d link set lo up
	`, number, machineIP(number))
}

func shell(t testing.TB, script string) {
	t.Helper()
	if out, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// host is a node with a network, a clock and perhaps a small disk of its own.
type host struct {
	*node
	ip        string
	clock     *clock
	smallDisk bool
}

func newHost(t testing.TB, number int, smallDisk bool, flags ...string) *host {
	shell(t, plugIn(number))
	name := fmt.Sprint("m", number)
	m := &host{node: newNode(t, name, append(flags, "--allow-targets", subnet)...), ip: machineIP(number), smallDisk: smallDisk}
	m.prefix, m.clock = []string{"ip", "netns", "exec", name}, newClock(m.node)
	m.clusterAddr, m.httpAddr, m.thriftAddr = m.ip+":7946", m.ip+":8080", "off"
	if smallDisk {
		shell(t, fmt.Sprintf("mkdir '%[1]s'; mount -t tmpfs -o size=256m,mode=700 tmpfs '%[1]s'", m.dir))
		t.Cleanup(func() { shell(t, fmt.Sprintf("umount --lazy '%s'", m.dir)) })
	}
	return m
}

// Which of a peer's packets a machine drops. Its target and its clients are never cut off.
const (
	allPackets    = ""
	callsToIt     = "th dport 7946-7947"
	answersToIt   = "th sport 7946-7947"
	firewallTable = "table inet cut"
)

// drop loses matching packets from the peers as they arrive, so that the sender is told nothing.
func (m *host) drop(packets string, peers ...*host) {
	var ips []string
	for _, peer := range peers {
		ips = append(ips, peer.ip)
	}
	shell(m.t, fmt.Sprintf("ip netns exec %s nft '%s { chain in { type filter hook input priority 0; ip saddr { %s } %s drop; }; }'",
		m.name, firewallTable, strings.Join(ips, ", "), packets))
}

func (m *host) mend() {
	shell(m.t, fmt.Sprintf("ip netns exec %s nft flush ruleset", m.name))
}

// fillDisk leaves no byte free, and returns a function that makes room again.
func (m *host) fillDisk() (free func()) {
	ballast := m.dir + "/ballast"
	shell(m.t, fmt.Sprintf("! dd if=/dev/zero of='%s' bs=1M", ballast))
	return func() { check(m.t, os.Remove(ballast)) }
}
