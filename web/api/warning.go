package api

// Warning says that a call has succeeded, but that a setting will not be obeyed as it is written.
type Warning struct {
	Job     string `json:"job,omitempty" doc:"The job's name, in an apply or an import"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

func (w Warning) String() string {
	text := w.Message
	for _, prefix := range []string{w.Field, w.Job} {
		if prefix != "" {
			text = prefix + ": " + text
		}
	}
	return text
}

// Warned is the answer, or part of the answer, of a route that may warn.
type Warned struct {
	Warnings []Warning `json:"warnings,omitempty"`
}

// AllWarnings lets a client find the warnings in any answer that has them.
func (w Warned) AllWarnings() []Warning { return w.Warnings }
