package jobsfile

import (
	"cmp"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"
	"time"

	"carillon/job"
	"carillon/job/schedule"
	"carillon/web/api"
)

// things are a file's tables other than jobs. A key whose REST member has another name gives that as its tag.
type things struct {
	Destinations []destination `toml:"destination"`
	Calendars    []calendar    `toml:"calendar"`
	Channels     []channel     `toml:"channel"`
	Folders      []folder      `toml:"folder"`
}

type destination struct {
	Name         string   `toml:"name"`
	Hosts        []string `toml:"hosts"`
	Concurrency  int32    `toml:"concurrency"`
	Rate         float64  `toml:"rate"`
	Proxy        string   `toml:"proxy"`
	TokenURL     string   `toml:"token_url" member:"oauth2.tokenUrl"`
	ClientID     string   `toml:"client_id" member:"oauth2.clientId"`
	ClientSecret string   `toml:"client_secret" member:"oauth2.clientSecret"`
	Scopes       []string `toml:"scopes" member:"oauth2.scopes"`
	Audience     string   `toml:"audience" member:"oauth2.audience"`
	CA           string   `toml:"tls_ca" member:"tls.ca"`
	Cert         string   `toml:"tls_cert" member:"tls.cert"`
	Key          string   `toml:"tls_key" member:"tls.key"`
}

func (d destination) read() (api.Destination, error) {
	return api.Destination{
		Name: strings.TrimSpace(d.Name), Hosts: d.Hosts, Concurrency: d.Concurrency, Rate: d.Rate, Proxy: d.Proxy,
		OAuth2: api.OAuth2{TokenURL: d.TokenURL, ClientID: d.ClientID, ClientSecret: d.ClientSecret, Scopes: d.Scopes, Audience: d.Audience},
		TLS:    api.DestinationTLS{CA: d.CA, Cert: d.Cert, Key: d.Key},
	}, job.CheckRate(d.Rate) // JSON could not carry an infinite one to the node.
}

func destinationOf(d api.Destination) destination {
	o := d.OAuth2
	return destination{
		d.Name, d.Hosts, d.Concurrency, d.Rate, d.Proxy, o.TokenURL, o.ClientID, o.ClientSecret, o.Scopes, o.Audience, d.TLS.CA, d.TLS.Cert, d.TLS.Key,
	}
}

type calendar struct {
	Name     string   `toml:"name"`
	Days     []moment `toml:"days"`
	Spans    []string `toml:"spans"`
	Timezone string   `toml:"timezone"` // Of the spans that have no offset.
}

func (c calendar) read() (api.Calendar, error) {
	shown := api.Calendar{Name: strings.TrimSpace(c.Name)}
	var dates job.Calendar
	for _, item := range c.Days {
		days, err := job.ParseDays(fmt.Sprint(item))
		if err != nil {
			return shown, err
		}
		if dates.Days = append(dates.Days, days...); len(dates.Days) > job.MaxCalendarDays {
			return shown, job.Invalid("days", "has more than %d days, which is the limit", job.MaxCalendarDays)
		}
	}
	name := strings.TrimSpace(c.Timezone)
	zone, err := schedule.LoadZone(cmp.Or(name, "UTC"))
	switch {
	case err != nil || name == schedule.Local:
		return shown, job.Invalid("timezone", "%.40q is not a zone such as Europe/Berlin", name)
	case name != "" && len(c.Spans) == 0:
		return shown, job.Invalid("timezone", "is only for spans; each job reads the days in its own zone")
	}
	for _, text := range c.Spans {
		span, err := job.ParseWindow(text, zone)
		if err != nil {
			return shown, err
		}
		dates.Spans = append(dates.Spans, span)
	}
	shown.Dates = api.DatesOf(&dates)
	return shown, nil
}

func calendarOf(shown api.Calendar) calendar {
	dates, _ := shown.Stored() // The node has accepted it.
	c := calendar{Name: shown.Name}
	for _, days := range job.FormatDays(dates.Days) {
		c.Days = append(c.Days, days)
	}
	for _, span := range dates.Spans {
		c.Spans = append(c.Spans, span.Format(time.UTC))
	}
	return c
}

type channel struct {
	Name      string   `toml:"name"`
	Kind      string   `toml:"kind"`
	Target    string   `toml:"target"`
	Events    []string `toml:"events"`
	OnlyNamed bool     `toml:"only_named" member:"onlyNamed"`
	Template  string   `toml:"template"`
	Endpoint  string   `toml:"endpoint"`
}

func (c channel) read() (api.Channel, error) {
	_, err := job.ParseEvents(c.Events)
	return api.Channel{
		Name: strings.TrimSpace(c.Name), Kind: job.ChannelKind(strings.ToLower(strings.TrimSpace(c.Kind))), Target: c.Target,
		Events: c.Events, OnlyNamed: c.OnlyNamed, Template: c.Template, Endpoint: c.Endpoint,
	}, err
}

func channelOf(c api.Channel) channel {
	return channel{c.Name, string(c.Kind), c.Target, c.Events, c.OnlyNamed, c.Template, c.Endpoint}
}

type folder struct {
	Title    string   `toml:"title"`
	Channels []string `toml:"channels"`
}

func (f folder) read() (api.Folder, error) {
	return api.Folder{Title: strings.TrimSpace(f.Title), Channels: f.Channels}, job.CheckText("title", f.Title, job.MaxName)
}

func folderOf(f api.Folder) folder { return folder{f.Title, f.Channels} }

// thingKeys has the keys of things by their members, where the two differ.
var thingKeys = func() map[string]string {
	keys := map[string]string{}
	for list := range reflect.TypeFor[things]().Fields() {
		for field := range list.Type.Elem().Fields() {
			if member := field.Tag.Get("member"); member != "" {
				keys[member] = field.Tag.Get("toml")
			}
		}
	}
	return keys
}()

func (f *File) readThings(t *things) error {
	return job.First(
		readEach(f, "destination", t.Destinations, &f.Destinations), readEach(f, "calendar", t.Calendars, &f.Calendars),
		readEach(f, "channel", t.Channels, &f.Channels), readEach(f, "folder", t.Folders, &f.Folders),
	)
}

func readEach[Table interface{ read() (T, error) }, T any](f *File, heading string, tables []Table, into *[]T) error {
	for i, table := range tables {
		name := reflect.ValueOf(table).Field(0).String() // Each begins with what it goes by.
		this := item{f, heading, i, strings.TrimSpace(name)}
		thing, err := table.read()
		if err != nil {
			return this.blame(job.AsError(err).Field, job.AsError(err).Message)
		}
		*into, f.items[heading] = append(*into, thing), append(f.items[heading], this)
	}
	return nil
}

func writeThings(out io.Writer, t *api.Things) {
	writeEach(out, "destination", t.Destinations, destinationOf)
	writeEach(out, "calendar", t.Calendars, calendarOf)
	writeEach(out, "channel", t.Channels, channelOf)
	writeEach(out, "folder", t.Folders, folderOf)
}

func writeEach[T, Table any](out io.Writer, heading string, things []T, tableOf func(T) Table) {
	for _, thing := range things {
		fmt.Fprintf(out, "\n[[%s]]\n", heading)
		for field, value := range reflect.ValueOf(tableOf(thing)).Fields() {
			if !value.IsZero() && (value.Kind() != reflect.Slice || value.Len() > 0) {
				fmt.Fprintf(out, "%s = %s\n", field.Tag.Get("toml"), spell(value.Interface()))
			}
		}
	}
}

func spell(value any) string {
	switch v := value.(type) {
	case string:
		return quote(v)
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case []string:
		return "[" + joined(v, quote) + "]"
	case []moment:
		return "[" + joined(v, spell) + "]"
	}
	return fmt.Sprint(value)
}
