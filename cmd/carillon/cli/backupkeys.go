package cli

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"filippo.io/age"
	"filippo.io/age/armor"
	"github.com/spf13/cobra"

	"carillon/job"
)

// An encrypted backup is a plain one in age's standard format, so the age tool opens it too.

const (
	passphraseVariable = "CARILLON_BACKUP_PASSPHRASE"
	passphraseFlag     = "passphrase-file"
	// An age file starts with ageMagic, and names passphraseStanza next if a passphrase opens it.
	ageMagic         = "age-encryption.org/v1\n"
	passphraseStanza = "-> scrypt "
)

func addPassphraseFlag(cmd *cobra.Command) {
	cmd.Flags().String(passphraseFlag, "", "`FILE` that holds the passphrase; - is standard input (or set "+passphraseVariable+")")
}

// passphrase comes from the file, the variable or else the terminal. A new one is typed twice.
func (s *session) passphrase(isNew bool) (string, error) {
	path := s.flag(passphraseFlag)
	switch fromFile := s.cmd.Flags().Changed(passphraseFlag); {
	case fromFile && (path != "-" || s.terminal() == nil):
		return oneLineOf(s.readText(path))
	case !fromFile && os.Getenv(passphraseVariable) != "":
		return oneLineOf(os.Getenv(passphraseVariable), nil)
	case s.terminal() == nil:
		return "", fail(exitInvalid, "%s, and there is no terminal to ask for it: give --%s, or set %s",
			choose(isNew, "a passphrase is needed", "the backup is encrypted with a passphrase"), passphraseFlag, passphraseVariable)
	}
	typed, err := s.prompt("Passphrase")
	if err != nil || !isNew {
		return typed, err
	}
	again, err := s.prompt("The same again")
	if err == nil && again != typed {
		err = fail(exitInvalid, "the two passphrases differ")
	}
	return typed, err
}

func oneLineOf(passphrase string, err error) (string, error) {
	if strings.ContainsAny(passphrase, "\r\n") {
		return "", fail(exitInvalid, "the passphrase must be one line, or it could not be typed at a prompt")
	}
	return passphrase, err
}

// keyLines is a list of age keys without the blanks and line ends that age itself would trip over.
func keyLines(text string) io.Reader {
	var tidy bytes.Buffer
	for line := range strings.Lines(job.LineFeeds(text)) {
		fmt.Fprintln(&tidy, strings.TrimSpace(line))
	}
	return &tidy
}

// backupLock is the flags that say who can open a backup.
type backupLock struct {
	keys, files   []string
	askPassphrase bool
}

func (l *backupLock) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&l.keys, "recipient", "r", nil, "encrypt to this age public `KEY`; repeat it for more")
	cmd.Flags().StringArrayVarP(&l.files, "recipients-file", "R", nil, "encrypt to the age public keys in this `FILE`, one on each line")
	cmd.Flags().BoolVarP(&l.askPassphrase, "passphrase", "p", false, "encrypt with a passphrase, and ask for it")
	addPassphraseFlag(cmd)
}

// recipients is empty only if nothing asks for encryption. An empty flag or variable, as a script leaves it
// when it has lost its key, is refused.
func (l *backupLock) recipients(s *session) ([]age.Recipient, error) {
	byPassphrase := l.askPassphrase || s.cmd.Flags().Changed(passphraseFlag)
	_, inEnvironment := os.LookupEnv(passphraseVariable)
	switch byKeys := len(l.keys)+len(l.files) > 0; {
	case byKeys && byPassphrase:
		return nil, usage(s.cmd, errors.New("age encrypts either to recipients or with a passphrase, and not to both"))
	case byKeys:
		return l.publicKeys(s)
	case !byPassphrase && !inEnvironment:
		return nil, nil
	}
	passphrase, err := s.passphrase(true)
	if err != nil {
		return nil, err
	}
	recipient, err := age.NewScryptRecipient(passphrase)
	return []age.Recipient{recipient}, err
}

func (l *backupLock) publicKeys(s *session) (all []age.Recipient, _ error) {
	add := func(source, text string) error {
		found, err := age.ParseRecipients(keyLines(text)) //nolint:staticcheck // Its successor refuses the X25519 keys that most people have.
		if err != nil {
			return fail(exitInvalid, "%s: %v (a recipient starts with age1; `age-keygen -y` prints that of an identity file)", source, err)
		}
		all = append(all, found...)
		return nil
	}
	for _, key := range l.keys {
		if err := add("--recipient", key); err != nil {
			return nil, err
		}
	}
	for _, path := range l.files {
		text, err := s.readText(path)
		if err != nil {
			return nil, err
		}
		if err := add(path, text); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// encrypt writes the backup as it is if there are no recipients.
func encrypt(to io.Writer, backup []byte, recipients []age.Recipient) error {
	if len(recipients) == 0 {
		_, err := to.Write(backup)
		return err
	}
	sealed, err := age.Encrypt(to, recipients...)
	if err != nil {
		return err
	}
	_, err = sealed.Write(backup)
	return job.First(err, sealed.Close())
}

// backupKey is the flags that open a backup.
type backupKey struct{ identityFiles []string }

func (k *backupKey) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&k.identityFiles, "identity", "i", nil, "`FILE` with an age identity that opens the backup; - is standard input")
	addPassphraseFlag(cmd)
}

func startsWith(r *bufio.Reader, prefix string) bool {
	start, _ := r.Peek(len(prefix)) // A file that is shorter does not start with it.
	return string(start) == prefix
}

// open returns the plain backup. It decrypts all of it first, in memory, so that damage is named as such.
func (k *backupKey) open(s *session, file io.Reader) (io.Reader, error) {
	in := bufio.NewReader(file)
	if startsWith(in, armor.Header) {
		in = bufio.NewReader(armor.NewReader(in))
	} else if !startsWith(in, ageMagic) {
		if len(k.identityFiles) > 0 || s.cmd.Flags().Changed(passphraseFlag) {
			s.note("Warning: the file is not encrypted, so the key was not used.")
		}
		return in, nil
	}
	damaged := func(why error) error {
		return fail(exitInvalid, "the encrypted backup is cut short or damaged (%v)", why)
	}
	if _, err := in.Peek(len(ageMagic + passphraseStanza)); err != nil {
		return nil, damaged(err)
	}
	byPassphrase := startsWith(in, ageMagic+passphraseStanza)
	identities, err := k.identities(s, byPassphrase)
	if err != nil {
		return nil, err
	}
	plain, err := age.Decrypt(in, identities...)
	if _, wrongKey := errors.AsType[*age.NoIdentityMatchError](err); wrongKey {
		return nil, fail(exitDenied, "%s", choose(byPassphrase, "the passphrase is wrong", "the backup is encrypted to other keys than those of --identity"))
	} else if err != nil {
		return nil, damaged(err)
	}
	var backup bytes.Buffer
	if _, err := backup.ReadFrom(plain); err != nil {
		return nil, damaged(err)
	}
	return &backup, nil
}

func (k *backupKey) identities(s *session, byPassphrase bool) (all []age.Identity, _ error) {
	if byPassphrase {
		passphrase, err := s.passphrase(false)
		if err != nil {
			return nil, err
		}
		identity, err := age.NewScryptIdentity(passphrase)
		return []age.Identity{identity}, err
	}
	if len(k.identityFiles) == 0 {
		return nil, fail(exitInvalid, "the backup is encrypted to an age recipient: give that key's file with --identity")
	}
	for _, path := range k.identityFiles {
		text, err := s.readText(path)
		if err != nil {
			return nil, err
		}
		found, err := age.ParseIdentities(keyLines(text))
		if err != nil {
			return nil, fail(exitInvalid, "%s is not an identity file as age-keygen writes it: %v", path, err)
		}
		all = append(all, found...)
	}
	return all, nil
}
