package integration

import (
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"carillon/job"
	"carillon/testenv"
)

const alertRules, alertRuleCases = "../packaging/alerts.yml", "../packaging/alerts_test.yml"

func TestAlertRulesNameMetricsThatANewNodeHas(t *testing.T) {
	t.Parallel()
	served := strings.Join(slices.Collect(maps.Keys(newNode(t, "a").start().metrics())), "\n")
	wanted := regexp.MustCompile(`carillon_\w+`).FindAllString(string(must(os.ReadFile(alertRules))(t)), -1)
	if len(wanted) == 0 {
		t.Fatal("the rules name no metric")
	}
	for _, name := range wanted {
		if !regexp.MustCompile(`(?m)^` + name + `({|$)`).MatchString(served) {
			t.Errorf("there is no metric %s", name)
		}
	}
}

func TestEveryAlertRuleFiresAndKeepsQuietWhenItShould(t *testing.T) {
	var rules struct {
		Groups []struct{ Rules []struct{ Alert string } }
	}
	var cases struct {
		Tests []struct {
			Checks []struct {
				Alertname string
				Alerts    []yaml.Node `yaml:"exp_alerts"`
			} `yaml:"alert_rule_test"`
		}
	}
	check(t, yaml.Unmarshal(must(os.ReadFile(alertRules))(t), &rules))
	check(t, yaml.Unmarshal(must(os.ReadFile(alertRuleCases))(t), &cases))
	fires, quiet := map[string]bool{}, map[string]bool{}
	for _, test := range cases.Tests {
		for _, c := range test.Checks {
			if len(c.Alerts) > 0 {
				fires[c.Alertname] = true
			} else {
				quiet[c.Alertname] = true
			}
		}
	}
	for _, group := range rules.Groups {
		for _, rule := range group.Rules {
			if !fires[rule.Alert] || !quiet[rule.Alert] {
				t.Errorf("%s needs a case in which %s fires, and one in which it does not", alertRuleCases, rule.Alert)
			}
		}
	}
	testenv.Need(t, "promtool")
	if out, err := exec.Command("promtool", "test", "rules", alertRuleCases).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestMetricsKeepALossAndAFailingChannelThroughARestart(t *testing.T) {
	t.Parallel()
	const lost = `carillon_firings_last_lost_timestamp_seconds{outcome="missed"}`
	const failing = `carillon_alert_channels_failing{kind="webhook"}`
	n, target := newNode(t, "a").start(), newTarget(t)
	channel := must(n.api().CreateChannel(t.Context(), job.Webhook, target.URL+"/hook?status=404"))(t)
	id := n.addJob(target.url("/job")+"&status=500", everySecond, alertOnAll)
	eventually(t, "the channel to fail", func() bool { return n.metrics()[failing] == 1 })

	// A job that is changed while its firings wait has missed them.
	n.cli("cluster", "pause")
	paused := time.Now().Unix()
	eventually(t, "firings to fall due", func() bool { return time.Now().Unix() > paused+2 })
	n.cli("job", "pause", strconv.FormatInt(int64(id), 10))
	eventually(t, "the loss to show", func() bool { return n.metrics()[lost] >= float64(paused) })
	when := n.metrics()[lost]

	n.kill()
	n.start()
	eventually(t, "the loss to show again", func() bool { return n.metrics()[lost] == when })
	if n.metrics()[failing] != 1 {
		t.Error("the restart ended the channel's problem")
	}
	check(t, n.api().DeleteChannel(t.Context(), channel))
	eventually(t, "the problem to end", func() bool { return n.metrics()[failing] == 0 })
}
