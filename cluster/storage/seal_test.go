package storage

import (
	"bytes"
	"io"
	"slices"
	"testing"
)

func TestSealedStreamNoticesDamage(t *testing.T) {
	key, plain := NewKey(), random(2*sealedChunk+1)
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
	frame := 4 + len(key.seal(nil, plain[:sealedChunk], nil))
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
