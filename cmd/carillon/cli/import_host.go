package cli

import (
	"cmp"
	"os"
	"os/user"
	"path/filepath"
	"regexp"

	"carillon/crontab"
	"carillon/job"
	"carillon/web/api"
)

var (
	systemCrontab = regexp.MustCompile(`/etc/crontab$|/cron\.d/[^/]+$`)
	// spooledCrontab finds the place in which cron keeps a user's crontab, under that user's name.
	spooledCrontab = regexp.MustCompile(`/var/spool/cron(?:/crontabs|/tabs)?/([^/]+)$`)
)

// chooseOwner settles whose commands the file holds.
func (im *crontabImport) chooseOwner(path string) error {
	im.parsing.Host = crontab.Host{Files: os.DirFS("/"), HomeOf: homeOf}
	if im.parsing.System || im.parsing.Owner != "" {
		return nil
	}
	whole, _ := filepath.Abs(path) // Without it, the file's place tells nothing.
	if path != "-" && systemCrontab.MatchString(whole) {
		return fail(exitInvalid, "each line of %s names a user: import it with --system", path)
	}
	if match := spooledCrontab.FindStringSubmatch(whole); path != "-" && match != nil {
		im.parsing.Owner = match[1]
		return nil
	}
	me, err := user.Current()
	if err != nil {
		return fail(exitInvalid, "say whose crontab it is with --owner: %v", err)
	}
	if im.parsing.Owner = me.Username; me.Uid == "0" {
		im.parsing.Owner = cmp.Or(os.Getenv("SUDO_USER"), me.Username)
	}
	return nil
}

func homeOf(name string) string {
	if found, err := user.Lookup(name); err == nil {
		return found.HomeDir
	}
	return ""
}

// survey finds what earlier imports may have made of the crontab.
func (im *crontabImport) survey(s *session, text []byte) error {
	im.parsing.Earlier = im.scripts.existing()
	if !crontab.MayHoldJobs(text) {
		return nil
	}
	list, err := s.node.Jobs(s, api.JobQuery{})
	for _, j := range list.Jobs {
		im.parsing.Earlier = append(im.parsing.Earlier,
			crontab.Existing{Name: j.Name, Kind: job.HTTP, Zone: j.Schedule.Timezone, Enabled: j.Enabled})
	}
	return err
}
