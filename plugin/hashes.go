package plugin

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/fault"
)

const ruleHookHash = "hook-hash"

// A FileHash is one entry of an Agentix manifest's file_hashes.
type FileHash struct {
	File   string `json:"file"` // from .agentix-plugin/, or starting with it
	SHA256 string `json:"sha256"`
}

// An IntegrityError says that a file differs from its hash in an Agentix manifest. It matches [ErrTampered].
type IntegrityError struct {
	File      string
	Want, Got string // Got is empty if the file is missing
}

func (e *IntegrityError) Error() string {
	got := cmp.Or(e.Got, "none (it is missing)")
	return fmt.Sprintf("%s has SHA-256 %s, but file_hashes says %s", e.File, got, e.Want)
}

func (e *IntegrityError) Unwrap() error { return ErrTampered }

// hashedFile turns a key of file_hashes, which may have been written on Windows, into a path from the root.
func hashedFile(key string) string {
	clean := path.Clean(strings.ReplaceAll(key, `\`, "/"))
	relative := strings.TrimPrefix(clean, agentixFolder+"/")
	return path.Join(agentixFolder, relative)
}

// recordedHashes gives the entries of file_hashes. Its faults are reported when the manifest is read.
func (m *Manifest) recordedHashes() (hashes []FileHash) {
	table := m.doc.silent().child("file_hashes")
	for _, key := range table.keys() {
		hashes = append(hashes, FileHash{File: key, SHA256: table.text(key)})
	}
	return hashes
}

// agentix gives the Agentix manifest, whichever manifest names the plugin.
func (p *Plugin) agentix() (*Manifest, error) {
	all, err := p.manifests()
	if err != nil {
		return nil, err
	}
	for _, m := range all {
		if m.Layout == Agentix {
			return m, m.Issues.Err(false)
		}
	}
	return nil, fault.New(ErrNotFound, "%s has no %s; only Agentix plugins record file hashes", p.Root, agentixManifest)
}

// CheckHashes compares the files with an Agentix manifest's file_hashes, if there
// is such a manifest. A mismatch unwraps to an [*IntegrityError].
func (p *Plugin) CheckHashes() error {
	if !p.isPresent(agentixManifest) {
		return nil
	}
	m, err := p.agentix()
	if err != nil {
		return err
	}
	return p.checkHashes(m).Err(false)
}

func (p *Plugin) checkHashes(m *Manifest) (findings Findings) {
	for _, recorded := range m.recordedHashes() {
		file := hashedFile(recorded.File)
		// A file that cannot be read has no hash, and does not match even an empty entry.
		got, err := hashFile(p.fsys, file)
		matches := err == nil && strings.EqualFold(got, strings.TrimSpace(recorded.SHA256))
		if matches {
			continue
		}
		cause := &IntegrityError{File: file, Want: recorded.SHA256, Got: got}
		findings = append(findings, Finding{
			Level:   Error,
			Rule:    ruleHookHash,
			File:    m.File,
			Field:   "file_hashes",
			Message: cause.Error(),
			Fix:     "if you made the change, run plugship hash --write",
			cause:   cause,
		})
	}
	return findings
}

func hashFile(fsys fs.FS, file string) (string, error) {
	f, err := fsys.Open(file)
	if err != nil {
		return "", err
	}
	defer f.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, f); err != nil {
		return "", err
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// Excuse drops the errors about file hashes from the findings of a folder that is under a trusted path.
func (o LoadOptions) Excuse(dir string, findings Findings) Findings {
	if !o.Trusts(dir) {
		return findings
	}
	isHashMismatch := func(f Finding) bool { return f.Rule == ruleHookHash && f.Level == Error }
	return slices.DeleteFunc(slices.Clone(findings), isHashMismatch)
}
