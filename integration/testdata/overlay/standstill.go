package fsm

// Standstill is a command of the next format. The upgrade test's newer program sends it in place of Pause.
type Standstill struct {
	On bool `cbor:"1,keyasint,omitzero"`
}

const kindStandstill Kind = 1000

func (Standstill) kind() Kind { return kindStandstill }

func (op Standstill) apply(st *step) Reply { return Pause(op).apply(st) }
