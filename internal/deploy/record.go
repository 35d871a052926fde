package deploy

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/jsonfile"
)

// A record says which copies and entries are plugship's, and what they came from.
// It never says what a client has. That is observed.
type record struct {
	Project   string               `json:"project"` // first, so that it can be read without the rest
	ConfigDir string               `json:"config,omitempty"`
	Plugins   map[string]*Deployed `json:"plugins,omitempty"`
	Copies    map[string]*Copy     `json:"folders"`
	Entries   []recordedEntry      `json:"entries,omitempty"`
	Exclude   *excludeBlock        `json:"exclude,omitempty"`

	// Enabled has the digests, by client and plugin, in a record that has no Plugins.
	Enabled map[string]map[string]digest.Digest `json:"enabled,omitempty"`
}

type recordedEntry struct {
	Key
	Entry
}

// Deployed is one plugin of a site.
type Deployed struct {
	Origin
	Clients []string       `json:"clients"`
	Gaps    map[string]Gap `json:"gaps,omitempty"`  // by client
	Needs   []string       `json:"needs,omitempty"` // the plugins that it depends on
	// Obstacles says, by client, why a part of it could not be put in place.
	Obstacles map[string]string `json:"obstacles,omitempty"`
	// Overridden lists, by client, the parts whose place a later plugin has taken.
	Overridden map[string][]string `json:"overridden,omitempty"`
	// IsUnfinished is set while its files are being written, so that they may be of another release.
	IsUnfinished bool `json:"unfinished,omitempty"`
}

// A Gap is what one client does not load of a plugin.
type Gap struct {
	Parts   []string `json:"parts,omitempty"`
	Because string   `json:"because,omitempty"`
}

func (d *Deployed) setGap(client string, gap Gap) {
	if d.Gaps == nil {
		d.Gaps = map[string]Gap{}
	}
	d.Gaps[client] = gap
}

func (d *Deployed) addObstacle(client, reason string) {
	if d.Obstacles == nil {
		d.Obstacles = map[string]string{}
	}
	d.Obstacles[client] = cmp.Or(d.Obstacles[client], reason)
}

// wasReviewedAs reports whether what was said of the plugin for a client still holds. D may be nil.
func (d *Deployed) wasReviewedAs(now *Deployed, client, because string) bool {
	if d == nil || d.Release.Digest != now.Release.Digest {
		return false
	}
	gap, wasReviewed := d.Gaps[client]
	return wasReviewed && gap.Because == because
}

func (r *record) state() State {
	state := newState()
	maps.Copy(state.Copies, r.Copies)
	for _, e := range r.Entries {
		state.Entries[e.Key] = &e.Entry
	}
	return state
}

func (r *record) setState(state State) {
	r.Copies = state.Copies
	r.Entries = nil
	for _, key := range sortedKeys(state.Entries) {
		r.Entries = append(r.Entries, recordedEntry{key, *state.Entries[key]})
	}
}

// readRecord gives an empty record if there is none. So it does for a damaged one, since
// copies are also known by their content, and most entries by their names.
func readRecord(file string) (*record, error) {
	r, err := jsonfile.Read[record](file)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, jsonfile.ErrDamaged) {
		r, err = record{}, nil
	}
	maps.DeleteFunc(r.Copies, func(_ string, c *Copy) bool { return c == nil })
	maps.DeleteFunc(r.Plugins, func(_ string, d *Deployed) bool { return d == nil })
	if r.Plugins == nil {
		r.Plugins = r.pluginsOfCopies()
	}
	return &r, err
}

// pluginsOfCopies is for a record that knows its plugins only by their copies and digests.
func (r *record) pluginsOfCopies() map[string]*Deployed {
	plugins := map[string]*Deployed{}
	for _, c := range r.Copies {
		if c.Plugin != "" {
			plugins[c.Plugin] = new(Deployed)
		}
	}
	for _, digests := range r.Enabled {
		for name, d := range digests {
			if plugins[name] != nil && d != "" {
				plugins[name].Release.Digest = d
			}
		}
	}
	return plugins
}

// loadRecord gives the site's record, with what the note in its project adds.
func (s *site) loadRecord() (*record, error) {
	r, err := readRecord(s.recordFile())
	if err != nil {
		return nil, err
	}
	s.saved = encode(r)
	copies := map[string]*Copy{}
	for dir, c := range r.Copies {
		// A folder above the copy may have become a link since, and one that leaves the project is not followed.
		if s.containOnce(filepath.Dir(dir)) == nil {
			copies[s.inFolder(filepath.Dir(dir), filepath.Base(dir))] = c
		}
	}
	r.Copies = copies
	s.addNote(r)
	// The note in a project knows of copies that came from another home.
	for _, c := range r.Copies {
		if c.Plugin != "" && r.Plugins[c.Plugin] == nil {
			r.Plugins[c.Plugin] = new(Deployed)
		}
	}
	return r, nil
}

// saveRecord writes the record and the note, if they have changed.
func (s *site) saveRecord(r *record) error {
	if err := s.saveNote(r); err != nil {
		return err
	}
	if len(r.Copies) == 0 && len(r.Entries) == 0 && r.Exclude == nil {
		return removeIfThere(s.recordFile())
	}
	content := encode(r)
	if bytes.Equal(content, s.saved) {
		return nil
	}
	s.saved = content
	return jsonfile.Write(s.recordFile(), content, atomicfile.Options{InTurn: true})
}

func removeIfThere(file string) error {
	if err := os.Remove(file); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
