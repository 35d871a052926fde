package plugin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/lazy"
)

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
	// The recorded entries come first, so a file keeps the spelling that the manifest has for it.
	wanted = unique(wanted, func(h FileHash) string { return hashedFile(h.File) })

	hashes := []FileHash{}
	for _, h := range wanted {
		sum, err := hashFile(p.fsys, hashedFile(h.File))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		hashes = append(hashes, FileHash{File: h.File, SHA256: sum})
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

// firstIndent matches a line ending and the indent after it.
var firstIndent = lazy.Regexp(`\r?\n[ \t]+`)

// spliceHashes replaces or adds the member file_hashes, in the document's own indent and line endings.
func spliceHashes(document []byte, hashes []FileHash) ([]byte, error) {
	start, end, err := findMember(document, "file_hashes")
	if err != nil {
		return nil, err
	}
	newLine := string(firstIndent().Find(document))
	value := formatHashes(hashes, newLine)
	if end > 0 {
		return slices.Concat(document[:start], []byte(value), document[end:]), nil
	}

	// A manifest always has a name, so there is a last member for the comma to follow.
	closing := bytes.LastIndexByte(document, '}')
	afterLastMember := len(bytes.TrimRight(document[:closing], " \t\r\n"))
	member := "," + newLine + `"file_hashes": ` + value
	return slices.Concat(document[:afterLastMember], []byte(member), document[afterLastMember:]), nil
}

// findMember gives the byte range of a top-level member's value, or zeros if there is no such member.
// Of a repeated member it gives the last, which is the one that is read.
func findMember(document []byte, name string) (start, end int, err error) {
	// The decoder starts at the brace because it would refuse a byte-order mark.
	opening := bytes.IndexByte(document, '{')
	decoder := json.NewDecoder(bytes.NewReader(document[opening:]))
	if _, err := decoder.Token(); err != nil {
		return 0, 0, err
	}
	for decoder.More() {
		// A key that cannot be read makes Decode fail too.
		key, _ := decoder.Token()
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return 0, 0, err
		}
		if key == name {
			end = opening + int(decoder.InputOffset())
			start = end - len(value)
		}
	}
	return start, end, nil
}

// formatHashes writes the value of file_hashes. newLine is a line ending with one level
// of indent, or is empty for a document on one line.
func formatHashes(hashes []FileHash, newLine string) string {
	if len(hashes) == 0 {
		return "{}"
	}
	indent := strings.TrimLeft(newLine, "\r\n")
	var entries []string
	for _, h := range hashes {
		key, _ := json.Marshal(h.File)
		entries = append(entries, fmt.Sprintf("%s%s%s: %q", newLine, indent, key, h.SHA256))
	}
	return "{" + strings.Join(entries, ",") + newLine + "}"
}
