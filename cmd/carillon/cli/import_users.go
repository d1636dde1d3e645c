package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"carillon/job"
)

// maxUsersAsked bounds --user, as each id costs the source a query.
const maxUsersAsked = 10_000_000

// userRanges is the value of a flag that lists user ids and ranges of them.
type userRanges []userRange

type userRange struct{ first, last job.UserID }

var userRangeText = regexp.MustCompile(`^\s*(\d+)\s*(?:-\s*(\d+)\s*)?$`)

func (r *userRanges) Set(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		parts := userRangeText.FindStringSubmatch(item)
		if parts == nil {
			return fmt.Errorf("%q is neither a user's id nor a range such as 1-5000", item)
		}
		first, firstFits := number[job.UserID](parts[1])
		last, lastFits := number[job.UserID](cmp.Or(parts[2], parts[1]))
		if !firstFits || !lastFits || first < 1 || last < first {
			return fmt.Errorf("%q must run upwards, from 1 or more to below 2^63", item)
		}
		if int64(last-first) >= maxUsersAsked-r.size() {
			return fmt.Errorf("it names more than %d users", maxUsersAsked)
		}
		*r = append(*r, userRange{first, last})
	}
	return nil
}

// String is empty, because logIn would act for the user that it named.
func (r *userRanges) String() string { return "" }
func (r *userRanges) Type() string   { return "IDS" }

func (r *userRanges) size() (n int64) {
	for _, each := range *r {
		n += int64(each.last-each.first) + 1
	}
	return n
}

// ids lists the users in ascending order, each once.
func (r *userRanges) ids() []job.UserID {
	ids := make([]job.UserID, 0, r.size())
	for _, each := range *r {
		for i := range each.last - each.first + 1 {
			ids = append(ids, each.first+i)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
