package export

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
)

const (
	recordFile    = marketFolder + "/plugship-export.json"
	recordVersion = 1
)

// A record says which files an export wrote. Anyone may have edited it, so its
// paths are only ever compared with those that were found, and never opened.
type record struct {
	Version     int                       `json:"version"`
	Marketplace string                    `json:"marketplace"`
	Plugins     map[string]recordedPlugin `json:"plugins"`
	Files       map[string]string         `json:"files"` // the SHA-256 of each
	// Pending has the hashes that a path may have as well, while an export is unfinished.
	Pending map[string][]string `json:"pending,omitempty"`
}

type recordedPlugin struct {
	Version string        `json:"version"`
	Digest  digest.Digest `json:"digest"`
}

func (r *record) lists(path string) bool { return r.Files[path] != "" || len(r.Pending[path]) > 0 }

// accountsFor is false for a file that is of no plugin which the record has.
// No report would tell of its removal.
func (r *record) accountsFor(path string) bool {
	_, isExported := r.Plugins[pluginOf(path)]
	return isExported || len(r.Pending[path]) > 0
}

func (r *record) owns(path, sha256 string) bool {
	return sha256 != "" && (r.Files[path] == sha256 || slices.Contains(r.Pending[path], sha256))
}

// readRecord gives an empty record for a folder that has none.
func readRecord(dir string) (*record, error) {
	path := filepath.Join(dir, filepath.FromSlash(recordFile))
	r := &record{Version: recordVersion}
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fault.Errorf("nothing is exported, since %s is not a regular file; move it away", path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	r.Version = 0
	err = json.Unmarshal(data, r)
	if r.Version > recordVersion {
		return nil, fault.New(fault.Invalid, "%s is of format %d; upgrade plugship", path, r.Version)
	}
	if err != nil || r.Version != recordVersion || checkName(r.Marketplace) != nil {
		problem := fault.New(fault.Invalid, "%s is damaged, so nothing says which files are exported", path)
		return nil, fault.Advise(problem,
			"restore it, or delete it, the marketplace.json and .gitattributes beside it, and the exported files in %s",
			text.Word(filepath.Join(dir, pluginsFolder)))
	}
	return r, nil
}

// finished is the record of a marketplace that is whole.
func finished(want *wanted) *record {
	r := &record{
		Version:     recordVersion,
		Marketplace: want.name,
		Plugins:     map[string]recordedPlugin{},
		Files:       map[string]string{},
	}
	for _, p := range want.plugins {
		r.Plugins[p.Name] = recordedPlugin{Version: p.Version, Digest: p.Digest}
	}
	for path, f := range want.files {
		r.Files[path] = f.sha256
	}
	return r
}

// unfinished is the record under which each file may be as it was, or as it is about to be.
func unfinished(before record, want *wanted, toWrite []string) *record {
	pending := map[string][]string{}
	for path, hashes := range before.Pending {
		pending[path] = slices.Clone(hashes)
	}
	for _, path := range toWrite {
		if hash := want.files[path].sha256; !before.owns(path, hash) {
			pending[path] = append(pending[path], hash)
		}
	}
	before.Marketplace = want.name
	before.Pending = pending
	return &before
}
