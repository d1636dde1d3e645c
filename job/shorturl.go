package job

import (
	"fmt"
	"unicode/utf8"
)

// MaxResultURL bounds Result.URL, which every node stores for every run.
const MaxResultURL = 512

// ShortURL cuts a URL to MaxResultURL bytes, and marks the cut. Take any password out first.
//
// The mark has two parts, so that one of them outlasts each way of hiding secrets: the ellipsis stays
// with a path whose query is dropped, and the fragment stays when the last value of a query is hidden.
func ShortURL(url string) string {
	if len(url) <= MaxResultURL {
		return url
	}
	mark := fmt.Sprintf("…#shortened-from-%d-bytes", len(url))
	end := MaxResultURL - len(mark)
	for end > 0 && !utf8.RuneStart(url[end]) {
		end--
	}
	return url[:end] + mark
}
