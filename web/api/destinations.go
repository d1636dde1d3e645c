package api

import "carillon/job"

// Destination says how to reach one server, and how much it can take.
type Destination struct {
	Name        string         `json:"name" readOnly:"true"`
	Hosts       []string       `json:"hosts" doc:"Those that its jobs may call. Empty means any, and then there can be no login"`
	Concurrency int32          `json:"concurrency" doc:"Requests open at once, in the whole cluster; 0 is no limit"`
	Rate        float64        `json:"rate" doc:"Starts a second, in the whole cluster; 0 is no limit"`
	Proxy       string         `json:"proxy,omitzero" doc:"An http:// or https:// URL. Its password is shown as HIDDEN"`
	OAuth2      OAuth2         `json:"oauth2,omitzero"`
	TLS         DestinationTLS `json:"tls,omitzero"`
	Jobs        int            `json:"jobs" readOnly:"true" doc:"Jobs that name it"`
	Timers      int            `json:"timers,omitzero" readOnly:"true" doc:"Timers that name it"`
	Waiting     int            `json:"waiting" readOnly:"true" doc:"Runs in its queue"`
	Running     int            `json:"running" readOnly:"true" doc:"Runs that count towards its limits now"`
}

// OAuth2 is a login by the client credentials grant.
type OAuth2 struct {
	TokenURL     string   `json:"tokenUrl"`
	ClientID     string   `json:"clientId"`
	ClientSecret string   `json:"clientSecret" doc:"The secret, which is shown as HIDDEN, or %secret:NAME%"`
	Scopes       []string `json:"scopes,omitzero"`
	Audience     string   `json:"audience,omitzero"`
}

// DestinationTLS holds PEM texts.
type DestinationTLS struct {
	CA   string `json:"ca,omitzero" doc:"Authorities to trust in place of the system's"`
	Cert string `json:"cert,omitzero" doc:"A client certificate, and after it any intermediates"`
	Key  string `json:"key,omitzero" doc:"The certificate's private key, which is shown as HIDDEN"`
}

// DestinationOf shows a destination whose secrets have been hidden.
func DestinationOf(d job.Destination) Destination {
	return Destination{
		Name: d.Name, Hosts: append([]string{}, d.Hosts...), Concurrency: d.Concurrency, Rate: d.Rate,
		Proxy: d.Proxy, OAuth2: OAuth2(d.OAuth2), TLS: DestinationTLS(d.TLS),
	}
}

// Stored is the destination's settings, which have yet to be checked.
func (d Destination) Stored() job.Destination {
	return job.Destination{
		Name: d.Name, Hosts: d.Hosts, Concurrency: d.Concurrency, Rate: d.Rate,
		Proxy: d.Proxy, OAuth2: job.OAuth2(d.OAuth2), TLS: job.DestinationTLS(d.TLS),
	}
}

// DestinationRequest is the body that makes, replaces or changes a destination.
type DestinationRequest struct {
	Destination Patch[Destination] `json:"destination" required:"true"`
}

// DestinationAnswer holds one destination.
type DestinationAnswer struct {
	Destination Destination `json:"destination"`
}

// DestinationList is a user's destinations, by name.
type DestinationList struct {
	Destinations []Destination `json:"destinations"`
}
