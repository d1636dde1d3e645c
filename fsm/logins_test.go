package fsm

import "testing"

func TestAKeysLoginsAreBounded(t *testing.T) {
	var logins Logins
	for i := range MaxLogins + 1 {
		logins = logins.With(Login{Hash: [32]byte{byte(i)}, Expires: 100}, 0)
	}
	if len(logins) != MaxLogins || logins.Has([32]byte{0}, 0) || !logins.Has([32]byte{1}, 100) || logins.Has([32]byte{1}, 101) {
		t.Errorf("of one too many, %d are kept, from %v", len(logins), logins[0])
	}
	if later := logins.With(Login{Expires: 200}, 101); len(later) != 1 {
		t.Errorf("%d are kept after the others have expired", len(later))
	}
}
