package project

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/pelletier/go-toml/v2"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/settings"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/internal/tomlfile"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// A Lock is the content of plugship.lock.
type Lock struct {
	Version int      `toml:"version"`
	Plugins []Locked `toml:"plugin,omitempty"`
}

// Locked is one pinned plugin.
type Locked struct {
	Name      string        `toml:"name"`
	Requested string        `toml:"requested"` // the entry's reference in plugship.toml
	Reference string        `toml:"reference"` // what that resolved to, with its tag if it has one
	Version   string        `toml:"version,omitempty"`
	Digest    digest.Digest `toml:"digest"`
	// Signature is where the signature was found. It only saves the search.
	Signature digest.Digest     `toml:"signature,omitempty"`
	Signers   []verify.Identity `toml:"signer,omitempty"`
}

// Ref is the locked release: its digest, with the tag that it was found under. A layout's path is from dir.
func (l Locked) Ref(dir string) (ref.Reference, error) {
	r, err := ref.ParseIn(dir, l.Reference)
	if err != nil {
		return r, fault.New(fault.Invalid, "%s: %s", filepath.Join(dir, settings.LockFile), err)
	}
	r.Digest = l.Digest
	r.Range = ""
	return r, nil
}

// ExpectedName is the plugin to expect in the repository, and is empty where the repository says that itself.
func (l Locked) ExpectedName(r ref.Reference) string {
	if l.Name == r.Base() {
		return ""
	}
	return l.Name
}

// ReadLock reads the lock of the project in dir. One that does not exist is empty.
func ReadLock(dir string) (*Lock, error) {
	path := filepath.Join(dir, settings.LockFile)
	data, err := text.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return ParseLock(path, data)
}

// ParseLock reads a lock. The name is for errors.
func ParseLock(name string, data []byte) (*Lock, error) {
	lock := new(Lock)
	if err := tomlfile.DecodeOwn(name, data, formatVersion, lock); err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, p := range lock.Plugins {
		value, problem := p.problem()
		if seen[p.Name] {
			value, problem = p.Name, "is locked twice"
		}
		if problem != "" {
			return nil, fault.Advise(
				fault.New(fault.Invalid, "%s: %.200q %s", tomlfile.Place(name, data, value), value, problem),
				"restore the file, or delete it and run: plugship sync")
		}
		seen[p.Name] = true
	}
	return lock, nil
}

// problem gives a value that is malformed, and what is wrong with it.
func (l Locked) problem() (value, problem string) {
	switch {
	case !isPluginName(l.Name):
		return l.Name, "is not a plugin's name"
	case l.Requested == "" || l.Reference == "":
		return l.Name, "lacks its reference"
	case artifact.CheckDigest(l.Digest) != nil:
		return string(l.Digest), "is not a SHA-256 digest"
	case l.Signature != "" && artifact.CheckDigest(l.Signature) != nil:
		return string(l.Signature), "is not a SHA-256 digest"
	case slices.Contains(l.Signers, verify.Identity{}):
		return l.Name, "has a signer with no key and no identity"
	}
	return "", ""
}

// isPluginName refuses what could pass for a path or an option.
func isPluginName(name string) bool {
	isOneLine := name != "" && name == text.Line(name)
	return isOneLine && !strings.ContainsAny(name, `/\`) && !strings.ContainsAny(name[:1], ".-")
}

// Digests lists what the lock pins.
func (l *Lock) Digests() []digest.Digest {
	var digests []digest.Digest
	for _, p := range l.Plugins {
		digests = append(digests, p.Digest)
	}
	return digests
}

// Named finds a plugin by name.
func (l *Lock) Named(name string) (Locked, bool) {
	if at := slices.IndexFunc(l.Plugins, func(p Locked) bool { return p.Name == name }); at >= 0 {
		return l.Plugins[at], true
	}
	return Locked{}, false
}

// Bytes writes the lock sorted by name, with no line that depends on more than one plugin, so that branches merge.
func (l *Lock) Bytes() []byte {
	byName := func(a, b Locked) int { return cmp.Compare(a.Name, b.Name) }
	data, _ := toml.Marshal(Lock{Version: formatVersion, Plugins: slices.SortedFunc(slices.Values(l.Plugins), byName)})
	return append([]byte(lockComment), data...)
}

const lockComment = "# Written by plugship. Commit it, and change it with plugship add, update and remove.\n"

// Sum identifies what the lock pins, however its file was saved.
func (l *Lock) Sum() digest.Digest { return digest.FromBytes(l.Bytes()) }

// Save writes the lock of the project in dir, provided that it reads back.
func (l *Lock) Save(dir string) error {
	path := filepath.Join(dir, settings.LockFile)
	data := l.Bytes()
	if _, err := ParseLock(path, data); err != nil {
		return err
	}
	return atomicfile.WriteFile(path, data, atomicfile.Options{InTurn: true})
}
