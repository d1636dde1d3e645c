package job

import (
	"encoding/json"
	"hash/maphash"
	"regexp"
	"strings"
)

// place is where one value stands in a text, such as that of a query parameter in a URL.
type place struct {
	// name is the same for this value in an edited copy of the text. The items of a list share theirs.
	name     placeName
	from, to int
	quoted   bool // It is in JSON, where Hidden needs quotes.
}

// placeName is a hash, since the paths to all the values of a large JSON body could fill the memory.
type placeName uint64

var placeSeed = maphash.MakeSeed()

func (outer placeName) member(name string) placeName {
	type step struct {
		outer placeName
		name  string
	}
	return placeName(maphash.Comparable(placeSeed, step{outer, name}))
}

// The names of the places that are within no other.
const (
	inWhole placeName = iota
	inUser
	inPassword
	inFragment
	inPairs
	inJSON
)

func (p place) in(text string) string { return text[p.from:p.to] }

func (p place) standIn() string {
	if p.quoted {
		return `"` + Hidden + `"`
	}
	return Hidden
}

// finder lists a text's places, in order.
type finder func(text string) []place

func wholeText(text string) []place { return []place{{name: inWhole, to: len(text)}} }

// placesInURL are the login, the query's values and the fragment.
func placesInURL(url string) (places []place) {
	if !strings.ContainsAny(url, "@?#") { // Most URLs have none, and an export hides thousands.
		return nil
	}
	p := splitForDisplay(url)
	if user, password := p.userAndPassword(); p.login != "" {
		start, end := len(p.scheme), len(p.scheme)+len(p.login)-len("@")
		places = append(places, place{name: inUser, from: start, to: start + len(user)},
			place{name: inPassword, from: end - len(password), to: end})
	}
	query, fragment, hasFragment := strings.Cut(p.tail, "#")
	if query != "" {
		places = append(places, placesInPairs(query[1:], len(url)-len(p.tail)+len("?"))...)
	}
	if hasFragment {
		places = append(places, place{name: inFragment, from: len(url) - len(fragment), to: len(url)})
	}
	return places
}

// placesInPairs finds the values in a=1&b=2, which starts at the given offset. An item that is no pair is
// a value as a whole.
func placesInPairs(pairs string, offset int) (places []place) {
	for item := range strings.SplitSeq(pairs, "&") {
		found := place{name: inPairs, from: offset, to: offset + len(item)}
		if name, ok := nameInPair(item); ok {
			found.name, found.from = inPairs.member(name), offset+len(name)+len("=")
		}
		places, offset = append(places, found), found.to+len("&")
	}
	return places
}

var pairName = regexp.MustCompile(`^[\pL\w.\[\]%+:$-]+$`)

// nameInPair does not take a token in base64, with its padding, for a name that has no value.
func nameInPair(item string) (string, bool) {
	const shortestToken = 12
	name, value, ok := strings.Cut(item, "=")
	padded := value == "=" || value == "" && len(name) >= shortestToken
	return name, ok && !padded && pairName.MatchString(name)
}

// placesInBody are the values of JSON or of a form. Any other body is one value.
func placesInBody(body string) []place {
	if text := variablesAsDigits(body); isJSON(text) {
		scan := jsonScan{text: text, tokens: json.NewDecoder(strings.NewReader(text))}
		scan.tokens.UseNumber()
		scan.value(inJSON)
		return scan.places
	}
	first, _, _ := strings.Cut(body, "&")
	if _, isForm := nameInPair(first); isForm {
		return placesInPairs(body, 0)
	}
	return wholeText(body)
}

// jsonScan collects the places in valid JSON, of which no token can fail.
type jsonScan struct {
	text   string
	tokens *json.Decoder
	places []place
}

func (s *jsonScan) value(name placeName) {
	from := len(s.text) - len(strings.TrimLeft(s.text[s.tokens.InputOffset():], ",: \t\r\n"))
	token, _ := s.tokens.Token()
	opening, nested := token.(json.Delim)
	if !nested {
		s.places = append(s.places, place{name, from, int(s.tokens.InputOffset()), true})
		return
	}
	for s.tokens.More() {
		inner := name
		if opening == '{' {
			token, _ := s.tokens.Token()
			key, _ := token.(string)
			inner = name.member(key)
		}
		s.value(inner)
	}
	_, _ = s.tokens.Token()
}
