package notify

import (
	"maps"
	"strings"

	"carillon/job"
)

// Slack takes at most 50 blocks a message and 3,000 characters a section. Escaping makes up to five
// of one character, and a long message is no use in a chat.
const (
	maxSlackItems   = 20
	maxSlackValue   = 250
	maxSlackSection = 3000
)

type slackMessage struct {
	Text   string       `json:"text"` // For notifications, and for receivers that know no blocks.
	Markup bool         `json:"mrkdwn"`
	Blocks []slackBlock `json:"blocks"`
}

type slackBlock struct {
	Type string    `json:"type"`
	Text slackText `json:"text"`
}

type slackText struct {
	Type  string `json:"type"`
	Text  string `json:"text"`
	Emoji *bool  `json:"emoji,omitzero"`
}

var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// slackPayload puts users' words only in plain_text, where they can mention nobody and link nowhere.
func slackPayload(m message) slackMessage {
	out := slackMessage{Text: slackEscaper.Replace(m.Subject)}
	plain := func(text string) {
		text = job.Clip(slackEscaper.Replace(text), maxSlackSection)
		out.Blocks = append(out.Blocks, slackBlock{"section", slackText{Type: "plain_text", Text: text, Emoji: new(false)}})
	}
	link, omitted := m.Link, tally{}
	maps.Copy(omitted, m.omitted)
	if m.Subject != m.Items[0].Headline {
		plain(m.Subject)
	} else if m.Items[0].Link != "" {
		link = m.Items[0].Link
	}
	for i, it := range m.Items {
		if i >= maxSlackItems {
			omitted[it.event]++
			continue
		}
		lines := []string{it.Headline}
		for _, f := range it.Facts {
			lines = append(lines, f.Label+": "+job.Clip(f.Value, maxSlackValue))
		}
		plain(strings.Join(lines, "\n"))
	}
	if more := omitted.more(); more != "" {
		plain(more)
	}
	if link != "" {
		text := "<" + slackEscaper.Replace(link) + "|Open in Carillon>"
		out.Blocks = append(out.Blocks, slackBlock{"section", slackText{Type: "mrkdwn", Text: text}})
	}
	return out
}
