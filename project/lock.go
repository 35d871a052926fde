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
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/internal/tomlfile"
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
	Signature digest.Digest `toml:"signature,omitempty"`
	Signers   []Identity    `toml:"signer,omitempty"`
}

// An Identity is who signed a locked plugin.
type Identity struct {
	Key     string `toml:"key,omitempty"`
	Subject string `toml:"identity,omitempty"`
	Issuer  string `toml:"issuer,omitempty"`
	Source  string `toml:"source,omitempty"`
}

// ReadLock reads the lock of the project in dir. One that does not exist is empty.
func ReadLock(dir string) (*Lock, error) {
	path := filepath.Join(dir, LockFile)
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
		value, problem := p.Name, ""
		switch {
		case p.Name == "" || p.Name != text.Line(p.Name) || strings.ContainsAny(p.Name, `/\`) || strings.ContainsAny(p.Name[:1], ".-"):
			problem = "is not a plugin's name"
		case seen[p.Name]:
			problem = "is locked twice"
		case p.Requested == "" || p.Reference == "":
			problem = "lacks its reference"
		case artifact.CheckDigest(p.Digest) != nil:
			value, problem = string(p.Digest), "is not a SHA-256 digest"
		case p.Signature != "" && artifact.CheckDigest(p.Signature) != nil:
			value, problem = string(p.Signature), "is not a SHA-256 digest"
		}
		if seen[p.Name] = true; problem != "" {
			return nil, fault.New(fault.Invalid, "%s: %.200q %s\n  restore the file, or delete it and run: plugship sync", tomlfile.Place(name, data, value), value, problem)
		}
	}
	return lock, nil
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
	sorted := Lock{formatVersion, slices.SortedFunc(slices.Values(l.Plugins), func(a, b Locked) int { return cmp.Compare(a.Name, b.Name) })}
	data, _ := toml.Marshal(sorted)
	return append([]byte("# Written by plugship. Commit it, and change it with plugship add, update and remove.\n"), data...)
}

// Sum identifies what the lock pins, however its file was saved.
func (l *Lock) Sum() digest.Digest { return digest.FromBytes(l.Bytes()) }

// Save writes the lock of the project in dir, provided that it reads back.
func (l *Lock) Save(dir string) error {
	path, data := filepath.Join(dir, LockFile), l.Bytes()
	if _, err := ParseLock(path, data); err != nil {
		return err
	}
	return atomicfile.WriteFile(path, data, atomicfile.Options{})
}
