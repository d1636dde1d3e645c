package scheduler

import "github.com/google/btree"

// calendar keeps keys by the Unix second at which they are due. Jobs crowd on few seconds, so a
// list for each second is smaller and quicker than a heap of jobs.
type calendar[K comparable] struct {
	due map[K]int64
	// lists may also hold keys that have since moved. They are dropped when their second comes.
	lists   map[int64][]K
	seconds *btree.BTreeG[int64]
}

func newCalendar[K comparable]() *calendar[K] {
	return &calendar[K]{due: map[K]int64{}, lists: map[int64][]K{}, seconds: btree.NewOrderedG[int64](16)}
}

func (c *calendar[K]) put(key K, second int64) {
	if old, ok := c.due[key]; ok && old == second {
		return
	}
	c.due[key] = second
	list, ok := c.lists[second]
	if !ok {
		c.seconds.ReplaceOrInsert(second)
	}
	c.lists[second] = append(list, key)
}

func (c *calendar[K]) remove(key K) { delete(c.due, key) }

func (c *calendar[K]) first() (int64, bool) { return c.seconds.Min() }

// take removes and returns the keys of the earliest second, if that is no later than through.
func (c *calendar[K]) take(through int64) (second int64, keys []K, ok bool) {
	if second, ok = c.first(); !ok || second > through {
		return 0, nil, false
	}
	c.seconds.Delete(second)
	list := c.lists[second]
	delete(c.lists, second)
	keys = list[:0]
	for _, key := range list {
		if due, ok := c.due[key]; ok && due == second {
			delete(c.due, key)
			keys = append(keys, key)
		}
	}
	return second, keys, true
}
