package console

import (
	"strings"

	"carillon/job"
	"carillon/service"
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

func showChannels(v *visit) error { return v.channelsPage(newForm()) }

func (v *visit) channelsPage(f *form) error {
	if !f.values.Has("kind") {
		f.values.Set("kind", string(job.Mail))
	}
	channels, err := v.svc.Channels(v.ctx, v.caller)
	if err != nil {
		return err
	}
	return v.render("channels", struct {
		settingsFrame
		Channels []service.Channel
		Kinds    []option
	}{v.settingsFrame("Alert channels", f), channels, []option{
		{string(job.Mail), "Mail"}, {string(job.Webhook), "Webhook"}, {string(job.Slack), "Slack"},
	}})
}

func changeChannels(v *visit) error {
	back, do := v.settingsLink("channels"), v.param("do")
	if do == "add" {
		_, err := v.svc.CreateChannel(v.ctx, v.caller, job.Channel{Kind: job.ChannelKind(v.param("kind")), Target: v.param("target")})
		if err != nil {
			return v.refuse(v.submitted(), err, v.channelsPage)
		}
		return v.finish(nil, back, "The channel was added. Send a test to be sure that it works.")
	}
	channel, err := id[job.ChannelID](v.param("id"))
	switch {
	case err != nil:
		return err
	case do == "test":
		if err := v.svc.TestChannel(v.ctx, v.caller, channel); err != nil {
			problem := job.AsError(err) // It is about no field of the form for a new channel.
			return v.refuse(newForm(), job.Errorf(problem.Code, "%s", problem.Message), v.channelsPage)
		}
		return v.finish(nil, back, "The test alert was delivered.")
	case v.confirmed():
		return v.finish(v.svc.DeleteChannel(v.ctx, v.caller, channel), back, "The channel was removed.")
	}
	return v.ask("settings", question{"Remove this channel?", "No more alerts will be sent to it.", "Remove channel", back})
}

func showFolders(v *visit) error { return v.foldersPage(newForm()) }

func (v *visit) foldersPage(f *form) error {
	folders, err := v.svc.Folders(v.ctx, v.caller)
	if err != nil {
		return err
	}
	return v.render("folders", struct {
		settingsFrame
		Folders []job.Folder
		Editing string // The id of the folder that the form renames.
	}{v.settingsFrame("Folders", f), folders, f.values.Get("id")})
}

func changeFolders(v *visit) error {
	if err := v.need(job.RoleEditor); err != nil {
		return err
	}
	back, f := v.settingsLink("folders"), v.submitted()
	folder, err := id[job.FolderID](v.param("id"))
	switch do := v.param("do"); {
	case do == "add":
		_, err = v.svc.CreateFolder(v.ctx, v.caller, v.param("title"))
	case err != nil:
		return err
	case do == "edit":
		return v.foldersPage(f)
	case do == "rename":
		err = v.svc.RenameFolder(v.ctx, v.caller, folder, v.param("title"))
	case v.confirmed():
		return v.finish(v.svc.DeleteFolder(v.ctx, v.caller, folder), back, "The folder was deleted.")
	default:
		return v.ask("settings", question{"Delete this folder?", "Its jobs are kept, in no folder.", "Delete folder", back})
	}
	if err != nil {
		return v.refuse(f, err, v.foldersPage)
	}
	return v.finish(nil, back, "The folder was saved.")
}
