package job

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"carillon/testenv"
)

func TestGoldenTableOfSettings(t *testing.T) {
	const page = "../docs/jobs.md"
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	written := regexp.MustCompile(`(?m)^\| Key \| Flag \|.*\n(\|.*\n)*`).FindString(string(text))
	switch table := settingsTable(); {
	case written == "":
		t.Fatalf("%s has no table of settings", page)
	case written == table:
	case !testenv.UpdatingGolden():
		t.Errorf("the table in %s is stale; run `%s`", page, testenv.UpdateGolden)
	default:
		if err := os.WriteFile(page, []byte(strings.Replace(string(text), written, table, 1)), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func settingsTable() string {
	code := func(text string) string { return only(text != "", "`"+text+"`") }
	var table strings.Builder
	table.WriteString("| Key | Flag | REST member | Values | Default | Since | Meaning |\n|---|---|---|---|---|---|---|\n")
	for _, s := range Settings {
		if s.Key == "" {
			continue
		}
		option := code(only(s.FlagName() != "", "--"+s.FlagName()))
		cells := []string{code(s.Key), option, code(s.Member), valuesInWords(s.Value), s.DefaultText(), strconv.Itoa(s.Since()), s.Help}
		fmt.Fprintf(&table, "| %s |\n", strings.Join(cells, " | "))
	}
	return table.String()
}

func valuesInWords(value Value) string {
	switch v := value.(type) {
	case *Text:
		return only(v.Secret, "secret ") + "text" + only(v.limit > 0, fmt.Sprintf(", up to %d characters", v.limit))
	case *Switch:
		return "switch"
	case *Number:
		return "number" + only(v.high < math.MaxInt32, fmt.Sprintf(", %d to %d", v.low, v.high))
	case *Span:
		return "span" + only(v.high < math.MaxInt32, ", "+v.low.Brief()+" to "+v.high.Brief())
	case *Choice:
		return "`" + strings.Join(v.Names, "`, `") + "`"
	}
	return ""
}
