package fsm

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"carillon/job"
)

// accountIndex finds users and keys without a scan. Each of its lists is in the order of the ids.
type accountIndex struct {
	keysOf map[job.UserID][]job.KeyID
	// named is by folded name. A first administrator who is made again may repeat another user's.
	named  map[string][]job.UserID
	admins map[job.UserID]bool
}

func newAccountIndex(t *tables) accountIndex {
	x := accountIndex{map[job.UserID][]job.KeyID{}, map[string][]job.UserID{}, map[job.UserID]bool{}}
	for _, u := range t.Users {
		x.addUser(u)
	}
	for _, key := range t.Keys {
		if !key.Session {
			addID(x.keysOf, key.User, key.ID)
		}
	}
	return x
}

func addID[K comparable, ID cmp.Ordered](lists map[K][]ID, under K, id ID) {
	at, _ := slices.BinarySearch(lists[under], id)
	lists[under] = slices.Insert(lists[under], at, id)
}

func dropID[K, ID comparable](lists map[K][]ID, under K, id ID) {
	setList(lists, under, slices.DeleteFunc(lists[under], func(other ID) bool { return other == id }))
}

func (x accountIndex) addUser(u job.User) {
	addID(x.named, folded(u.Name), u.ID)
	if u.Admin {
		x.admins[u.ID] = true
	}
}

// folded gives the same text for two names exactly if strings.EqualFold holds for them.
func folded(name string) string {
	return strings.Map(func(r rune) rune {
		least := r
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			least = min(least, other)
		}
		return least
	}, name)
}

// storeUser makes or replaces a user's row.
func (s *State) storeUser(u job.User) {
	s.forgetUser(u.ID)
	s.t.Users[u.ID] = u
	s.accounts.addUser(u)
}

// forgetUser removes a user's row, and nothing else of theirs.
func (s *State) forgetUser(id job.UserID) {
	dropID(s.accounts.named, folded(s.t.Users[id].Name), id)
	delete(s.accounts.admins, id)
	delete(s.t.Users, id)
}

// UserNamed finds a user by name, in any case.
func (s *State) UserNamed(name string) (job.User, bool) {
	return s.User(cmp.Or(s.accounts.named[folded(name)]...))
}

// nameTaken reports whether another user has u's name.
func (s *State) nameTaken(u job.User) bool {
	return slices.ContainsFunc(s.accounts.named[folded(u.Name)], func(other job.UserID) bool { return other != u.ID })
}

// UserCount is the number of registered users.
func (s *State) UserCount() int { return len(s.t.Users) }

// Admins lists the ids of the users who are administrators, in order.
func (s *State) Admins() []job.UserID { return slices.Sorted(maps.Keys(s.accounts.admins)) }

func (s *State) lastAdmin(u job.User) bool { return u.Admin && len(s.accounts.admins) == 1 }

// KeysOf lists a user's API keys by id, and so no session keys.
func (s *State) KeysOf(user job.UserID) (keys []job.Key) {
	for _, id := range s.accounts.keysOf[user] {
		keys = append(keys, s.t.Keys[id])
	}
	return keys
}
