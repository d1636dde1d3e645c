package notify

import (
	"strings"

	"carillon/job"
)

// Slack takes at most 50 blocks a message and 3,000 characters a section. Escaping makes up to five
// of one character, and a long message is no use in a chat.
const (
	maxSlackItems   = 20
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
	if !m.single() {
		plain(m.Subject)
	}
	m = m.first(min(len(m.Items), maxSlackItems))
	for _, it := range m.Items {
		plain(strings.Join(it.lines(), "\n"))
	}
	if m.More != "" {
		plain(m.More)
	}
	if link := m.bestLink(); link != "" {
		text := "<" + slackEscaper.Replace(link) + "|Open in Carillon>"
		out.Blocks = append(out.Blocks, slackBlock{"section", slackText{Type: "mrkdwn", Text: text}})
	}
	return out
}
