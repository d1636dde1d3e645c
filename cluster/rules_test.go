package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"carillon/fsm"
	"carillon/job"
)

func TestPlacementIsEvenAndMovesOnlyOneShare(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var owners [fsm.Shards]job.NodeID
	var members []job.NodeID
	for step := range 300 {
		changed := job.NodeID(fmt.Sprint("node", step))
		if len(members) > 1 && rng.IntN(50) < len(members) {
			i := rng.IntN(len(members))
			changed = members[i]
			members = slices.Delete(members, i, i+1)
		} else {
			members = append(members, changed)
		}
		for to, shards := range place(&owners, members) {
			for _, shard := range shards {
				if to != changed && owners[shard] != changed {
					t.Fatalf("step %d: shard %d moved from %s to %s for the sake of %s", step, shard, owners[shard], to, changed)
				}
				owners[shard] = to
			}
		}
		loads := map[job.NodeID]int{}
		for _, owner := range owners {
			loads[owner]++
		}
		sizes := slices.Collect(maps.Values(loads))
		if len(loads) != len(members) || slices.Max(sizes)-slices.Min(sizes) > 1 || len(place(&owners, members)) > 0 {
			t.Fatalf("step %d: %d members have the loads %v", step, len(members), loads)
		}
	}
	if len(place(&owners, nil)) > 0 {
		t.Fatal("shards moved with nobody to take them")
	}
}

func TestVotesSettleWithoutLosingTheMajority(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for range 20000 {
		electors := []elector{{id: "leader", voter: true, sound: true}}
		for i := range rng.IntN(8) {
			health := rng.IntN(5)
			electors = append(electors, elector{id: job.NodeID(fmt.Sprint(i)), voter: rng.IntN(2) == 0, sound: health > 1, lost: health == 0})
		}
		voters := func() int { return count(electors, func(e elector) bool { return e.voter }) }
		spare := func() int {
			return count(electors, func(e elector) bool { return e.voter && e.sound }) - voters()/2 - 1
		}
		if spare() < 0 || voters() > maxVoters+1 {
			continue
		}
		start := slices.Clone(electors)
		for steps := 0; ; steps++ {
			before := spare()
			promote, demote := nextVoteChange(electors, "leader")
			if promote == "" && demote == "" {
				break
			}
			for i, e := range electors {
				electors[i].voter = e.id == promote || e.voter && e.id != demote
			}
			if steps > 20 || spare() < before || demote == "leader" {
				t.Fatalf("from %+v, step %d led to %+v", start, steps, electors)
			}
		}
		sound := count(electors, func(e elector) bool { return e.sound })
		if voters()%2 == 0 || voters() > maxVoters || voters() < min(maxVoters, sound-1) {
			t.Fatalf("from %+v it ended at %+v", start, electors)
		}
	}
}

func TestOneVoterStandsFirst(t *testing.T) {
	three := seats{voters: []job.NodeID{"a", "b", "c"}}
	for name, c := range map[string]struct {
		reports map[job.NodeID]report
		first   job.NodeID
	}{
		"equal logs":       {map[job.NodeID]report{"b": {}, "c": {}}, "b"},
		"a longer log":     {map[job.NodeID]report{"b": {}, "c": {LastIndex: 1}}, "c"},
		"a later term":     {map[job.NodeID]report{"b": {LastIndex: 9}, "c": {LastTerm: 1}}, "c"},
		"a full disk":      {map[job.NodeID]report{"a": {Disk: "full", LastIndex: 1}, "b": {}, "c": {}}, "b"},
		"no majority":      {map[job.NodeID]report{"b": {}}, ""},
		"only one lost it": {map[job.NodeID]report{"b": {}, "c": {Leader: "a"}}, ""},
		"one has just won": {map[job.NodeID]report{"a": {Leader: "a"}, "b": {}, "c": {}}, ""},
	} {
		for id := range c.reports {
			if rank, wins := chances(id, three, c.reports); (wins && rank == 0) != (id == c.first) {
				t.Errorf("%s: %s has rank %d, and wins is %v", name, id, rank, wins)
			}
		}
	}
}

func TestSlowRoundTripsNeverMisjudgeAClock(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	for offset, want := range map[time.Duration]clockVerdict{
		0: clockRight, 300 * time.Millisecond: clockRight, -380 * time.Millisecond: clockRight,
		450 * time.Millisecond: clockWrong, -time.Hour: clockWrong,
	} {
		var c clockReading
		for i := range 1000 {
			scale := int64(time.Millisecond) << (i % 13)
			c.measure(offset-time.Duration(rng.Int64N(scale)), offset+time.Duration(rng.Int64N(scale)))
			if c.Verdict != want && (c.Verdict != clockUnknown || i > 1) {
				t.Fatalf("an offset of %v was read as %+v", offset, c)
			}
		}
	}
}

func TestKeyFileAsEditorsSaveIt(t *testing.T) {
	key := newClusterKey()
	text := string(key)
	variants := []string{text, text + "\r\n", "\ufeff" + text, "\n\t " + text + " \u00a0\n\n", text[:20] + "\r" + text[20:]}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		variants = append(variants, must(unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text+"\r\n")))
	}
	for _, variant := range variants {
		if got, err := parseKey(strings.NewReader(variant)); got != key {
			t.Errorf("%q was read as %q; %v", variant, got, err)
		}
	}
	for _, bad := range []string{"", "short", text + "\x00", text + "\xff", strings.Repeat("k", maxKeyFileSize+1)} {
		if _, err := parseKey(strings.NewReader(bad)); err == nil {
			t.Errorf("%.60q was taken for a key", bad)
		}
	}
}

func TestSealedStreamNoticesDamage(t *testing.T) {
	key, plain := newStorageKey(), random(2*sealedChunk+1)
	var out bytes.Buffer
	w := &sealWriter{key: key, to: &out}
	must(w.Write(plain))
	check(t, w.Close())
	sealed := out.Bytes()
	open := func(data []byte) ([]byte, error) {
		return io.ReadAll(&sealReader{key: key, from: bytes.NewReader(data)})
	}
	if got, err := open(sealed); err != nil || !bytes.Equal(got, plain) {
		t.Fatalf("it came back with %d bytes; %v", len(got), err)
	}
	frame := 4 + len(key.seal(plain[:sealedChunk], nil))
	flipped := slices.Clone(sealed)
	flipped[frame+100] ^= 1
	for name, damaged := range map[string][]byte{
		"flipped": flipped, "cut at a frame": sealed[:frame], "cut within one": sealed[:frame+9],
		"swapped": slices.Concat(sealed[frame:2*frame], sealed[:frame], sealed[2*frame:]),
	} {
		if _, err := open(damaged); err == nil {
			t.Errorf("a stream that was %s opened", name)
		}
	}
}

func TestLibrariesDoNotFloodTheLog(t *testing.T) {
	var out bytes.Buffer
	calm := newCalmLog(slog.New(slog.NewTextHandler(&out, nil)))
	raftLog, gossipLog := calm.forRaft(), calm.forGossip()
	for i := range 100 {
		raftLog.Error("failed to heartbeat to", "error", io.EOF)
		raftLog.Error("failed to get log", "error", errors.New("bad page"))
		gossipLog.Printf("[ERR] memberlist: trouble %d", i)
		gossipLog.Printf("[INFO] memberlist: suspect %d", i)
	}
	if text := out.String(); strings.Count(text, "\n") != 2 || !strings.Contains(text, "bad page") {
		t.Fatalf("the log is:\n%s", text)
	}
}

func FuzzBackup(f *testing.F) {
	var whole bytes.Buffer
	check(f, writeBackup(&whole, fsm.New().Snapshot()))
	f.Add(whole.Bytes())
	f.Add([]byte(backupHeading + "\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := VerifyBackup(bytes.NewReader(data)); (err == nil) != bytes.Equal(data, whole.Bytes()) {
			t.Fatalf("the verdict is %v", err)
		}
	})
}

func FuzzKeyFile(f *testing.F) {
	f.Add("\ufeff0123456789 abcdef\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		if key, err := parseKey(strings.NewReader(text)); err == nil && must(parseKey(strings.NewReader(string(key)))) != key {
			t.Fatalf("%q changes when it is saved and read again", key)
		}
	})
}
