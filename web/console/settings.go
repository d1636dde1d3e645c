package console

import (
	"strings"
)

// settingsFrame is the frame of a page with the settings' tabs.
type settingsFrame struct {
	frame
	Tabs []link
	Form *form
}

func (v *visit) settingsLink(tab string) string { return v.root + "/settings/" + tab }

func (v *visit) settingsFrame(title string, f *form) settingsFrame {
	tabs := []option{
		{"keys", "API keys"}, {"secrets", "Secrets"}, {"destinations", "Destinations"}, {"calendars", "Calendars"},
		{"channels", "Channels"}, {"folders", "Folders"}, {"groups", "Groups"}, {"changes", "Changes"},
	}
	if v.svc.CanHaveMembers(v.caller) {
		tabs = append(tabs, option{"members", "Members"})
	}
	if v.caller.Admin() {
		tabs = append(tabs, option{"users", "Users"}, option{"agents", "Agents"})
	}
	s := settingsFrame{frame: v.frame("settings", title), Form: f}
	for _, tab := range tabs {
		s.Tabs = append(s.Tabs, link{tab.Label, v.settingsLink(tab.Value), strings.Contains(v.r.Pattern, "/settings/"+tab.Value)})
	}
	return s
}
