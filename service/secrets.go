package service

import (
	"context"
	"strings"
	"unicode/utf8"

	"carillon/fsm"
	"carillon/job"
)

// Secret is all that anybody may know of a secret. It has no place for the value.
type Secret struct {
	Name    string
	Hosts   job.Hosts
	Changed int64 // When the value was set, in Unix seconds.
	Uses    job.Uses
}

func secretOf(st *fsm.State, secret *job.Secret) Secret {
	return Secret{secret.Name, secret.Hosts, secret.Changed, st.UsesOfSecret(secret.User, secret.Name)}
}

// Secrets lists the caller's secrets by name.
func (s *Service) Secrets(ctx context.Context, c Caller) ([]Secret, error) {
	stored, err := read(ctx, s, &c, fsm.View, func(st *fsm.State) ([]job.Secret, error) { return st.SecretsOf(c.User), nil })
	secrets := make([]Secret, len(stored))
	for i := range stored { // One at a time, so that a long list never holds up a claim.
		secrets[i] = fsm.Get(s.parts.Machine, func(st *fsm.State) Secret { return secretOf(st, &stored[i]) })
	}
	return secrets, err
}

// Secret finds one of the caller's secrets.
func (s *Service) Secret(ctx context.Context, c Caller, name string) (Secret, error) {
	return read(ctx, s, &c, fsm.View, func(st *fsm.State) (Secret, error) {
		if secret := st.Secret(c.User, name); secret != nil {
			return secretOf(st, secret), nil
		}
		return Secret{}, job.NoSecret(job.Clip(name, job.MaxName))
	})
}

// SecretChange is what to set of a secret. What is nil stays as it is.
type SecretChange struct {
	Value *string
	Hosts []string
	// OnlyNew refuses a name that is in use.
	OnlyNew bool
}

// SetSecret makes or changes one of the caller's secrets, and reports whether it is new.
func (s *Service) SetSecret(ctx context.Context, c Caller, name string, change SecretChange) (created bool, err error) {
	var old *job.Secret
	var secret job.Secret
	err = revise(ctx, s, c, fsm.Manage, func(st *fsm.State) (*job.Secret, error) { return st.Secret(c.User, name), job.CheckThingName(name) },
		func(stored *job.Secret) (op fsm.Op, err error) {
			old, secret = stored, job.Secret{User: c.User, Name: name}
			if stored != nil {
				secret = *stored
			}
			err = change.applyTo(&secret)
			return fsm.PutSecret{Secret: secret}, err
		})
	if err == nil && old != nil {
		s.warnOfChangedSecret(c, old, &secret)
	}
	return err == nil && old == nil, err
}

// applyTo changes a copy of the stored secret, or a new one that has only its owner and name.
func (change SecretChange) applyTo(secret *job.Secret) error {
	hosts, err := job.ParseHosts(change.Hosts)
	switch isNew := secret.Revision == 0; {
	case err != nil:
		return err
	case change.Value != nil && strings.ContainsRune(*change.Value, utf8.RuneError): // Decoding JSON puts this in place of invalid bytes.
		return job.Invalid("value", "is not valid UTF-8")
	case change.OnlyNew && !isNew:
		return job.Clash("name", "there is a secret named %s already", secret.Name)
	case change.Value == nil && (isNew || change.Hosts == nil):
		return job.Invalid("value", "is missing")
	case len(hosts) == 0 && (isNew || change.Hosts != nil):
		return job.Invalid("hosts", "is missing: a secret must say which hosts may get it")
	case change.Value == nil && !hosts.Within(secret.Hosts):
		return job.Invalid("value", "must be given again, since the hosts are widened: the stored one goes only to %s", secret.Hosts)
	}
	if change.Hosts != nil {
		secret.Hosts = hosts
	}
	if change.Value != nil {
		secret.Value, secret.Changed = *change.Value, 0 // The state fills in the time.
	}
	return secret.Validate()
}

// DeleteSecret removes one of the caller's secrets, unless something uses it.
func (s *Service) DeleteSecret(ctx context.Context, c Caller, name string) error {
	return done(s.write(ctx, c, fsm.Manage, fsm.DeleteSecret{User: c.User, Name: job.Clip(name, job.MaxName)}))
}
