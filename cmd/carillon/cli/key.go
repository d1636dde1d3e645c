package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"carillon/job"
	"carillon/web/api"
)

func keyCommand() *cobra.Command {
	return Parent("key", "Manage API keys", keyAddCommand(),
		remote("list", "List API keys", func(s *session, _ []string) error {
			keys, err := s.node.Keys(s)
			if err != nil {
				return err
			}
			return list(s, keys, "There are no keys.", row{"ID", "TITLE", "ACCESS", "FROM", "CREATED"}, func(k api.Key) row {
				return row{k.KeyID, k.Title, choose(k.ReadOnly, "read-only", "full"), cmp.Or(strings.Join(k.From, ","), "anywhere"), when(k.Created)}
			})
		}),
		remote("rm KEY", "Revoke an API key, given by id or title", func(s *session, args []string) error {
			keys, err := s.node.Keys(s)
			if err != nil {
				return err
			}
			key, err := pick("key", args[0], keys, func(k api.Key) (job.KeyID, string) { return k.KeyID, k.Title })
			if err != nil {
				return err
			}
			return s.done(s.node.RevokeKey(s, key.KeyID), "Revoked key %d.", key.KeyID)
		}),
	)
}

func keyAddCommand() *cobra.Command {
	var key api.Key
	cmd := remote("add [TITLE]", "Make an API key, and print it once", func(s *session, args []string) error {
		key.Title = strings.Join(args, "")
		made, err := s.node.CreateKey(s, key)
		if err != nil {
			return err
		}
		s.note("Added key %d. It is shown only now.", made.KeyID)
		return tell(s, made, "%s", made.Secret)
	})
	cmd.Flags().BoolVar(&key.ReadOnly, "read-only", false, "the key changes nothing and sees no secrets")
	cmd.Flags().StringSliceVar(&key.From, "from", nil, "the key works only from these `ADDRESSES` or ranges")
	return cmd
}
