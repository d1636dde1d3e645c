package history

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
)

const (
	bins       = 32 // Bin i ends at sqrt(2)^i ms. The last also takes all that is slower.
	failedSlot = bins
	slots      = bins + 1
)

// histogram counts one job's runs on one day: successes by duration, then failures. Its first half is
// for ordinary runs, and its second for those of a monitoring job.
type histogram [2 * slots]int64

func (h *histogram) add(k kind, millis int64) {
	slot := failedSlot
	if k.succeeded() {
		millis = max(millis, 1)
		slot = min(bits.Len64(uint64(millis*millis-1)), bins-1)
	}
	h[int(k&monitored)*slots+slot]++
}

func (h *histogram) runs() (total int64) {
	for _, count := range h {
		total += count
	}
	return total
}

// encode lists the slots that are not empty, each as its number and its count.
func (h *histogram) encode() []byte {
	var data []byte
	for slot, count := range h {
		if count > 0 {
			data = binary.AppendUvarint(append(data, byte(slot)), uint64(count))
		}
	}
	return data
}

func decodeHistogram(data []byte) (*histogram, error) {
	var h histogram
	for len(data) > 0 {
		count, size := binary.Uvarint(data[1:])
		if size <= 0 || int(data[0]) >= len(h) || count > math.MaxInt32 {
			return nil, fmt.Errorf("decode a daily series: %w", errDamaged)
		}
		h[data[0]], data = int64(count), data[1+size:]
	}
	return &h, nil
}

// point sums up the day. Its quantile is interpolated within its bin.
func (h *histogram) point(d day, p float64, onlyMonitored bool) Point {
	counts := [slots]int64(h[slots:])
	var runs int64
	for slot := range counts {
		if !onlyMonitored {
			counts[slot] += h[slot]
		}
		runs += counts[slot]
	}
	point := Point{Start: d.start(), Millis: -1, Up: int32(runs - counts[failedSlot]), Runs: int32(runs)}
	rank, lower := p*float64(point.Up), 0.0
	for bin, count := range counts[:bins] {
		upper := math.Exp2(float64(bin) / 2)
		if count > 0 && rank <= float64(count) {
			point.Millis = int32(lower + (upper-lower)*rank/float64(count))
			break
		}
		rank, lower = rank-float64(count), upper
	}
	return point
}
