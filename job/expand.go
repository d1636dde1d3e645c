package job

import (
	"cmp"
	"strconv"
)

// fill expands a text if the request may carry all that it names.
func (f *filler) fill(field, template string, text int, escape escaper) (Said, error) {
	if refused := f.release(template); refused != nil {
		return Said{}, refused.in(field)
	}
	said, refused := f.expand(template, text, escape)
	return said, refused.in(field)
}

// release refuses a text that names what the request may not carry.
func (f *filler) release(template string) *Refusal {
	for v := range variablesIn(template) {
		if v.secret != "" {
			if _, refused := f.Access.release(v.secret, f.route); refused != nil {
				return refused
			}
		} else if v.text == varToken && f.job.TokenAudience != "" && f.Foreign {
			return refusal("the signed token is not sent after a redirect to another host")
		}
	}
	return nil
}

// expand fills in every variable of a text, without asking where it goes. text is the number that UUIDs knows it by.
func (f *filler) expand(template string, text int, escape escaper) (Said, *Refusal) {
	var sent, shown []byte
	done := 0
	for v := range variablesIn(template) {
		value, refused := f.valueOf(v, text)
		if refused != nil {
			return Said{}, refused
		}
		if v.secret != "" || v.text == varCallback && f.Callback != "" {
			value.Sent = escape(v.at, value.Sent)
		}
		if value.Confidential() {
			f.added += len(value.Sent)
		}
		if f.added > MaxFilled {
			return Said{}, tooMuchFilled()
		}
		sent = append(append(sent, template[done:v.at]...), value.Sent...)
		shown = append(append(shown, template[done:v.at]...), value.Shown...)
		done = v.end()
	}
	return Said{string(sent) + template[done:], string(shown) + template[done:]}, nil
}

func (f *filler) valueOf(v variable, text int) (Said, *Refusal) {
	var plain string
	switch v.text {
	case varTime:
		plain, f.filled.Timed = strconv.FormatInt(f.Now, 10), true
	case varPlanned:
		plain = strconv.FormatInt(f.Planned, 10)
	case varUUID:
		plain = f.UUIDs.at(uuidPlace{text, v.at})
	case varCallback:
		return Said{cmp.Or(f.Callback, v.text), v.text}, nil
	case varToken:
		return Said{cmp.Or(f.Token, v.text), v.text}, nil
	default:
		secret, refused := f.Access.need(v.secret)
		if refused != nil {
			return Said{}, refused
		}
		return Said{secret.Value, v.text}, nil
	}
	return Said{plain, plain}, nil
}
