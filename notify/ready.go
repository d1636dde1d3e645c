package notify

import "slices"

// ReadyTemplates names the templates that a webhook can have in place of its own. It must not be changed.
var ReadyTemplates = []string{"discord", "teams", "ntfy"}

// IsReady reports whether a channel's template is one of ReadyTemplates.
func IsReady(template string) bool { return slices.Contains(ReadyTemplates, template) }
