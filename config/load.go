package config

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

// Flags adds --config and a flag for each setting, but for secrets and those of agents.
func Flags(flags *pflag.FlagSet) {
	flags.String("config", "", "TOML `FILE` of settings")
	for _, s := range new(Config).settings() {
		if secrets[s.name] || ofAgents[s.name] {
			continue
		}
		flag := flags.VarPF(&flagTexts{kind: s.value.kind, fallback: s.fallback}, s.name, "", s.usage)
		if s.value.kind == boolean {
			flag.NoOptDefVal = "true"
		}
	}
}

// flagTexts collects what was typed for a flag. Load parses it, after the file and the variables.
type flagTexts struct {
	kind, fallback string
	typed          []string
}

func (f *flagTexts) Type() string { return f.kind }

func (f *flagTexts) Set(text string) error {
	f.typed = append(f.typed, text)
	return nil
}

func (f *flagTexts) String() string {
	if f.typed == nil {
		return f.fallback
	}
	return strings.Join(f.typed, ",")
}

// Load reads a node's settings. flags must have been through Flags, and parsed. A variable that is
// empty counts as unset.
func Load(flags *pflag.FlagSet, getenv func(string) string) (Config, error) {
	path := getenv("CARILLON_CONFIG")
	if flags.Changed("config") {
		path = flags.Lookup("config").Value.String()
	}
	return load(defaults(), path, flags, getenv)
}

// LoadFile reads settings as godoit does: with no flags, and godoit.log as the default logFile.
func LoadFile(path string) (Config, error) {
	if path == "" {
		return Config{}, errNoFile
	}
	c := defaults()
	c.Files.LogFile = "godoit.log"
	return load(c, path, new(pflag.FlagSet), os.Getenv)
}

func defaults() Config {
	var c Config
	for _, s := range c.settings() {
		if err := s.value.setText(s.fallback); err != nil {
			panic(fmt.Sprintf("default of %s: %v", s.name, err))
		}
	}
	return c
}

func load(c Config, path string, flags *pflag.FlagSet, getenv func(string) string) (Config, error) {
	settings := c.settings()
	if path != "" {
		if err := applyFile(settings, path); err != nil {
			return Config{}, err
		}
	}
	for _, s := range settings {
		source, texts := s.variable(), []string{getenv(s.variable())}
		if flags.Changed(s.name) {
			source, texts = "--"+s.name, flags.Lookup(s.name).Value.(*flagTexts).typed
		} else if texts[0] == "" {
			continue
		}
		if err := s.value.setText(texts...); err != nil {
			return Config{}, fmt.Errorf("%s: %w", source, err)
		}
	}
	if err := c.expand(getenv); err != nil {
		return Config{}, err
	}
	if err := c.check(); err != nil {
		return Config{}, err
	}
	return c, nil
}
