package plugin

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/lazy"
)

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
	return fmt.Sprintf("%s has SHA-256 %s, but file_hashes says %s", e.File, cmp.Or(e.Got, "none (it is missing)"), e.Want)
}

func (e *IntegrityError) Unwrap() error { return ErrTampered }

// hashedFile turns a key of file_hashes, which may have been written on Windows, into a path from the root.
func hashedFile(key string) string {
	return path.Join(agentixFolder, strings.TrimPrefix(path.Clean(strings.ReplaceAll(key, `\`, "/")), agentixFolder+"/"))
}

func (m *Manifest) recordedHashes() (hashes []FileHash) {
	table := m.doc.apart("").child("file_hashes")
	for _, key := range table.keys() {
		hashes = append(hashes, FileHash{key, table.text(key)})
	}
	return hashes
}

// agentix gives the Agentix manifest, whichever manifest names the plugin.
func (p *Plugin) agentix() (*Manifest, error) {
	all, err := p.manifests()
	for _, m := range all {
		if m.Layout == Agentix {
			return m, m.Issues.Err(false)
		}
	}
	return nil, cmp.Or(err, fault.New(ErrNotFound, "%s has no %s; only Agentix plugins record file hashes", p.Root, agentixManifest))
}

// CheckHashes holds the files against an Agentix manifest's file_hashes, if there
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
		got, _ := hashFile(p.fsys, file)
		if got == "" || !strings.EqualFold(got, strings.TrimSpace(recorded.SHA256)) {
			cause := &IntegrityError{file, recorded.SHA256, got}
			findings = append(findings, Finding{Level: Error, Rule: "hook-hash", File: m.File, Field: "file_hashes", cause: cause,
				Message: cause.Error(), Fix: "if you made the change, run plugship hash --write"})
		}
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

// Hashes computes file_hashes for an Agentix plugin: every hook, and each other
// file that the manifest already lists and that still exists.
func (p *Plugin) Hashes() ([]FileHash, error) {
	m, err := p.agentix()
	if err != nil {
		return nil, err
	}
	wanted := m.recordedHashes()
	for _, hook := range p.agentixHooks() {
		wanted = append(wanted, FileHash{File: strings.TrimPrefix(hook.File, agentixFolder+"/")})
	}
	hashes := []FileHash{}
	for _, h := range unique(wanted, func(h FileHash) string { return hashedFile(h.File) }) {
		if h.SHA256, err = hashFile(p.fsys, hashedFile(h.File)); err == nil {
			hashes = append(hashes, h)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	slices.SortFunc(hashes, func(a, b FileHash) int { return cmp.Compare(a.File, b.File) })
	return hashes, nil
}

// WriteHashes puts [Plugin.Hashes] into the manifest on disk, and changes no other
// byte of it. The Plugin keeps the manifest that it has read: open it again.
func (p *Plugin) WriteHashes() ([]FileHash, error) {
	hashes, err := p.Hashes()
	if err != nil {
		return nil, err
	}
	file := p.Path(agentixManifest)
	old, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	edited, err := spliceHashes(old, hashes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; save it as UTF-8", file, err)
	}
	return hashes, atomicfile.WriteFile(file, edited, atomicfile.Options{})
}

var firstIndent = lazy.Regexp(`\r?\n[ \t]+`)

// spliceHashes replaces or adds the member file_hashes, in the document's own indent and line endings.
func spliceHashes(document []byte, hashes []FileHash) ([]byte, error) {
	opening := bytes.IndexByte(document, '{')
	decoder := json.NewDecoder(bytes.NewReader(document[opening:]))
	_, err := decoder.Token()
	start, end := 0, 0
	for err == nil && decoder.More() {
		var value json.RawMessage
		key, _ := decoder.Token()
		if err = decoder.Decode(&value); key == "file_hashes" {
			end = opening + int(decoder.InputOffset())
			start = end - len(value)
		}
	}
	if err != nil {
		return nil, err
	}
	newLine := string(firstIndent().Find(document))
	var entries []string
	for _, h := range hashes {
		key, _ := json.Marshal(h.File)
		entries = append(entries, fmt.Sprintf("%s%s%s: %q", newLine, strings.TrimLeft(newLine, "\r\n"), key, h.SHA256))
	}
	value := "{}"
	if len(entries) > 0 {
		value = "{" + strings.Join(entries, ",") + newLine + "}"
	}
	if end == 0 {
		end = len(bytes.TrimRight(document[:bytes.LastIndexByte(document, '}')], " \t\r\n"))
		start, value = end, ","+newLine+`"file_hashes": `+value
	}
	return slices.Concat(document[:start], []byte(value), document[end:]), nil
}

// Excuse drops the errors about file hashes from the findings of a folder that is under a trusted path.
func (o LoadOptions) Excuse(dir string, findings Findings) Findings {
	if !o.Trusts(dir) {
		return findings
	}
	return slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool { return f.Rule == "hook-hash" && f.Level == Error })
}
