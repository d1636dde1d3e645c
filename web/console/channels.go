package console

// channelNames is what a job or a folder can name.
func (v *visit) channelNames() (names []string, _ error) {
	all, err := v.svc.Channels(v.ctx, v.caller)
	for _, c := range all {
		if c.Name != "" {
			names = append(names, c.Name)
		}
	}
	return names, err
}
