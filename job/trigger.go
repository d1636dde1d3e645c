package job

import "carillon/codec"

// Trigger is why a run exists. Triggers are stored, so they are only ever added to.
type Trigger uint8

// The triggers.
const (
	Scheduled Trigger = iota
	Manual            // Somebody asked for a run now.
	Replay            // Somebody asked for a run for a past planned time.
	After             // The jobs that it waits for have ended.
)

// Asked reports whether somebody asked for the run itself, which then starts even if its job is switched off.
func (t Trigger) Asked() bool { return t == Manual || t == Replay }

var triggerNames = []string{"schedule", "manual", "replay", "after"}

func (t Trigger) String() string { return nameOf(triggerNames, t) }

// Format version 1 had a flag for manual runs where the trigger now stands, so Manual is stored as true.
var manualFlag = codec.Encode(true)

// MarshalCBOR implements cbor.Marshaler.
func (t Trigger) MarshalCBOR() ([]byte, error) {
	if t == Manual {
		return manualFlag, nil
	}
	return codec.Encode(uint8(t)), nil
}

// UnmarshalCBOR implements cbor.Unmarshaler.
func (t *Trigger) UnmarshalCBOR(data []byte) error {
	if data[0] == manualFlag[0] {
		*t = Manual
		return nil
	}
	return codec.Decode(data, (*uint8)(t))
}
