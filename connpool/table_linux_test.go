package connpool

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestGrowTable(t *testing.T) {
	const want = 1000
	GrowTable(want)
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		t.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(status), "FDSize:")
	var size int
	if _, err := fmt.Sscan(rest, &size); err != nil || size < want {
		t.Errorf("the table has room for %d: %v", size, err)
	}
}
