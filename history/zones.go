package history

import "math"

// zoneRows is how finely a folder's zones locate a record. Ten million rows make 600 of them.
const zoneRows = 1 << 14

// zone sums up some consecutive writes to a folder. Zones stand in for an index on the record number,
// so that a copy of a few recent records reads little else. They are kept in memory only.
type zone struct {
	seqs extent
	runs extent // By id.
	rows int
}

// extent is a range of numbers, both ends included.
type extent struct{ low, high int64 }

var (
	nothing    = extent{math.MaxInt64, math.MinInt64}
	everything = extent{0, math.MaxInt64}
)

func (e extent) with(other extent) extent {
	return extent{min(e.low, other.low), max(e.high, other.high)}
}

func only(n int64) extent { return extent{n, n} }

func (z zone) with(other zone) zone {
	return zone{z.seqs.with(other.seqs), z.runs.with(other.runs), z.rows + other.rows}
}

func (r *rows) zone() zone {
	z := zone{nothing, nothing, len(r.Runs) + len(r.Alerts) + len(r.Days)}
	for _, row := range r.Runs {
		z.seqs, z.runs = z.seqs.with(only(int64(row.Seq))), z.runs.with(only(int64(row.Run.ID)))
	}
	for _, row := range r.Alerts {
		z.seqs = z.seqs.with(only(int64(row.Seq)))
	}
	for _, row := range r.Days { // Any earlier record can have gone into it.
		z.seqs = z.seqs.with(extent{1, int64(row.Seq)})
	}
	return z
}

// note adds a write to the zones of a folder that is in use.
func (d *files) note(in folder, z zone) {
	d.mu.Lock()
	defer d.mu.Unlock()
	contents := d.folders[in]
	if last := len(contents.zones) - 1; last >= 0 && contents.zones[last].rows < zoneRows {
		contents.zones[last] = contents.zones[last].with(z)
	} else {
		contents.zones = append(contents.zones, z)
	}
}

// locate tells whether the records have put rows in the folder since Open, and bounds their runs' ids.
func (d *files) locate(in folder, wanted spans) (runs extent, found bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	runs = nothing
	if d.folders[in] == nil {
		return runs, false
	}
	for _, z := range d.folders[in].zones {
		if i := wanted.search(uint64(z.seqs.low)); i < len(wanted) && wanted[i].From <= uint64(z.seqs.high) {
			runs, found = runs.with(z.runs), true
		}
	}
	return runs, found
}
