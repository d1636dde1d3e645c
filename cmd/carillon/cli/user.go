package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"carillon/job"
	"carillon/service"
	"carillon/web/api"
)

func userCommand() *cobra.Command {
	return Parent("user", "Manage users", userAddCommand(), userEditCommand(), userRemoveCommand(), userRecoverCommand(),
		remote("list", "List users", func(s *session, _ []string) error {
			users, err := s.node.Users(s)
			if err != nil {
				return err
			}
			groups, err := s.node.Groups(s)
			if err != nil {
				return err
			}
			titles := map[job.GroupID]string{}
			for _, g := range groups {
				titles[g.GroupID] = g.Title
			}
			return list(s, users, "", row{"ID", "NAME", "ROLE", "GROUP", "JOBS", "TIMERS"}, func(u api.User) row {
				return row{u.UserID, u.Name, choose(u.Admin, "admin", "user"), titles[u.GroupID], u.Jobs, u.Timers}
			})
		}),
		remote("whoami", "Show whose key is in use, and their teams", whoAmI),
	)
}

func (s *session) user(ref string) (api.User, error) {
	users, err := s.node.UsersCalled(s, ref)
	if err != nil {
		return api.User{}, err
	}
	return pick("user", ref, users, func(u api.User) (job.UserID, string) { return u.UserID, u.Name })
}

type userFlags struct {
	settings[api.User]
	group string
}

func (f *userFlags) add(cmd *cobra.Command) {
	f.flags = cmd.Flags()
	f.toggle("admin", "let the user manage the cluster and all users", func(u *api.User, on bool) { u.Admin = on })
	f.flags.StringVar(&f.group, "group", "", "`GROUP` whose limits apply, by title or id")
}

func (f *userFlags) apply(s *session, u *api.User) error {
	if f.applyTo(u); f.group == "" {
		return nil
	}
	group, err := s.group(f.group)
	u.GroupID = group.GroupID
	return err
}

func userAddCommand() *cobra.Command {
	var flags userFlags
	var noKey bool
	cmd := remote("add NAME", "Add a user, and print their first API key", func(s *session, args []string) error {
		u := api.User{Name: args[0]}
		if err := flags.apply(s, &u); err != nil {
			return err
		}
		id, err := s.node.CreateUser(s, u)
		if err != nil {
			return err
		}
		if noKey {
			return tell(s, api.UserCreated{UserID: id}, "Added user %d.", id)
		}
		key, err := s.node.As(id).CreateKey(s, api.Key{Title: "first"})
		if err != nil {
			s.note("User %d was added, but has no key. Make one with `carillon key add --user %[1]d`.", id)
			return err
		}
		return tell(s, struct {
			api.UserCreated
			api.KeyCreated
		}{api.UserCreated{UserID: id}, key}, "Added user %d. Their key is shown only now: %s", id, key.Secret)
	})
	flags.add(cmd)
	cmd.Flags().BoolVar(&noKey, "no-key", false, "make no key, as for a team that only its members act on")
	setting(&flags.settings, "id", "userId", "register the user that a Thrift client knows by this `ID`", asNumber[job.UserID], func(u *api.User) *job.UserID { return &u.UserID })
	return cmd
}

func userEditCommand() *cobra.Command {
	var flags userFlags
	cmd := remote("edit USER", "Change a user", func(s *session, args []string) error {
		if len(flags.edits) == 0 && flags.group == "" {
			return usage(s.cmd, errNothingToChange)
		}
		before, err := s.user(args[0])
		if err != nil {
			return err
		}
		after := before
		if err := flags.apply(s, &after); err != nil {
			return err
		}
		return s.done(s.node.PatchUser(s, before.UserID, api.PatchOf(&before, &after)), "Changed user %d.", before.UserID)
	})
	flags.add(cmd)
	setting(&flags.settings, "name", "name", "the user's `NAME`", asText, func(u *api.User) *string { return &u.Name })
	return cmd
}

func userRemoveCommand() *cobra.Command {
	var withJobs bool
	cmd := remote("rm USER", "Delete a user, with their keys, folders and channels", func(s *session, args []string) error {
		u, err := s.user(args[0])
		if err != nil {
			return err
		}
		if u.Jobs+u.Timers > 0 && !withJobs {
			return fail(exitConflict, "%s has %s; give --with-jobs to delete them too", u.Name, job.Uses{Jobs: u.Jobs, Timers: u.Timers})
		}
		return s.done(s.node.DeleteUser(s, u.UserID), "Deleted user %d.", u.UserID)
	})
	cmd.Flags().BoolVar(&withJobs, "with-jobs", false, "delete the user's jobs and timers too")
	return cmd
}

func userRecoverCommand() *cobra.Command {
	cmd := local("recover", "Get a new administrator's key, by access to a running node's data folder", func(s *session, _ []string) error {
		dirs := s.dataDirs()
		at := slices.IndexFunc(dirs, func(dir string) bool {
			_, err := os.Stat(dir)
			return err == nil
		})
		if at < 0 {
			return fail(exitNotFound, "there is no data folder at %s; give --data-dir", strings.Join(dirs, " or "))
		}
		if err := s.connect(); err != nil {
			return err
		}
		token, err := service.BeginRecovery(dirs[at])
		if err != nil {
			return fail(exitDenied, "%v (run as a user who may write to the data folder)", err)
		}
		key, err := s.node.RecoverAdmin(s, token)
		if err != nil {
			return err
		}
		s.note("The new key is also in %s. Earlier keys still work: see `carillon key list`.", filepath.Join(dirs[at], service.AdminKeyFile))
		return tell(s, key, "%s", key.Secret)
	})
	addrFlag(cmd)
	cmd.Flags().String("data-dir", "", "the data `DIR` of the node at --addr (or set CARILLON_DATA_DIR)")
	return cmd
}
