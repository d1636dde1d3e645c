package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"carillon/job"
	"carillon/web/api"
)

func destinationCommand() *cobra.Command {
	return Parent("destination", "Say how to reach a server, and how much it can take", destinationSetCommand(),
		remote("list", "List destinations", func(s *session, _ []string) error {
			all, err := s.node.Destinations(s)
			if err != nil {
				return err
			}
			const ifNone = "There are no destinations. Add one with `carillon destination set NAME`."
			return list(s, all, ifNone, row{"NAME", "HOSTS", "CONCURRENCY", "RATE", "JOBS", "RUNNING", "WAITING"}, destinationRow)
		}),
		remote("show NAME", "Show a destination's settings and load", func(s *session, args []string) error {
			d, err := s.node.Destination(s, args[0])
			if err != nil {
				return err
			}
			return show(s, d, func() { s.table(destinationLines(&d)...) })
		}),
		remote("rm NAME", "Delete a destination that no job uses", func(s *session, args []string) error {
			return s.done(s.node.DeleteDestination(s, args[0]), "Deleted the destination %s.", args[0])
		}),
	)
}

func hasLimit(d *api.Destination) bool { return new(d.Stored()).Limited() }

func destinationRow(d api.Destination) row {
	return row{
		d.Name, cmp.Or(strings.Join(d.Hosts, ","), "any"),
		choose(d.Concurrency == 0, "any", fmt.Sprint(d.Concurrency)), choose(d.Rate == 0, "any", fmt.Sprint(d.Rate, "/s")), d.Jobs,
		choose(hasLimit(&d), fmt.Sprint(d.Running), ""), d.Waiting, // Without a limit nobody counts what is running.
	}
}

func destinationLines(d *api.Destination) detailLines {
	lines := detailLines{{"Name:", d.Name}, {"Hosts:", cmp.Or(strings.Join(d.Hosts, ", "), "any")}}
	lines.add(d.Concurrency > 0, "Concurrency", "%d at once", d.Concurrency)
	lines.add(d.Rate > 0, "Rate", "%v a second", d.Rate)
	lines.add(true, "Used by", "%s", job.Uses{Jobs: d.Jobs, Timers: d.Timers}.OrNoJobs())
	lines.add(hasLimit(d), "Load", "%d running, %d waiting", d.Running, d.Waiting)
	for _, line := range [][2]string{
		{"Proxy", d.Proxy}, {"Token URL", d.OAuth2.TokenURL}, {"Client id", d.OAuth2.ClientID}, {"Client secret", d.OAuth2.ClientSecret},
		{"Scopes", strings.Join(d.OAuth2.Scopes, " ")}, {"Audience", d.OAuth2.Audience},
		{"Authority", job.DescribeCertificates(d.TLS.CA)}, {"Certificate", job.DescribeCertificates(d.TLS.Cert)}, {"Key", d.TLS.Key},
	} {
		lines.add(line[1] != "", line[0], "%s", line[1])
	}
	return lines
}

func destinationSetCommand() *cobra.Command {
	var flags destinationFlags
	cmd := remote("set NAME", "Make a destination, or change the settings that the flags name", func(s *session, args []string) error {
		patch, err := flags.patch(s)
		if err != nil {
			return err
		}
		saved, err := s.node.PatchDestination(s, args[0], patch)
		if err != nil {
			return err
		}
		if saved.Created {
			return tell(s, saved, "Added the destination %s. A job uses it with --destination %[1]s.", args[0])
		}
		return tell(s, saved, "Changed the destination %s.", args[0])
	})
	cmd.Example = `  carillon destination set shop --concurrency 20 --rate 100
  carillon destination set billing --host billing.example.com \
      --token-url https://login.example.com/token --client-id cron --client-secret-file -
  carillon destination set bank --host bank.example.com --tls-cert client.pem --tls-key client.key`
	flags.add(cmd)
	return cmd
}
