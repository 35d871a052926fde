package deploy

import (
	"bytes"
	"maps"
	"path/filepath"
	"slices"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/jsonfile"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/settings"
)

// A note is the part of a record that lies in the project, with slash-separated paths from there. It goes wherever
// the copies go, so they are still known in a checkout that was copied, renamed, or given a new home.
type note struct {
	Copies  map[string]*Copy `json:"folders,omitempty"`
	Servers []recordedEntry  `json:"servers,omitempty"`
}

func (s *site) noteFile() string { return filepath.Join(s.Project, settings.DeployedFile) }

func (s *site) saveNote(r *record) error {
	if s.Project == "" || !exists(s.Project) {
		return nil
	}
	n := note{Copies: map[string]*Copy{}}
	for dir, c := range r.Copies {
		if name, ok := s.inProject(dir); ok {
			// A stamp holds only for these very files, and not for copies of them.
			n.Copies[name] = &Copy{Owner: c.Owner, Hashes: c.Hashes}
		}
	}
	for _, e := range r.Entries {
		name, ok := s.inProject(e.File)
		if ok && e.Mode == Server && !s.tracked()[s.noteFile()] {
			e.File = name
			n.Servers = append(n.Servers, e)
		}
	}
	if len(n.Copies) == 0 && len(n.Servers) == 0 {
		return removeIfThere(s.noteFile())
	}
	content := encode(n)
	if bytes.Equal(content, s.savedNote) {
		return nil
	}
	if err := s.containOnce(s.noteFile()); err != nil {
		return err
	}
	s.savedNote = content
	return jsonfile.Write(s.noteFile(), content, atomicfile.Options{InTurn: true})
}

// inProject gives the path from the project of something that belongs to the checkout.
func (s *site) inProject(path string) (string, bool) {
	isUsers := portable.Inside(s.DataDir, path) || s.isInClientHome(s.Project, path)
	if !portable.Inside(s.Project, path) || isUsers {
		return "", false
	}
	name, err := filepath.Rel(s.Project, path)
	return filepath.ToSlash(name), err == nil
}

// addNote takes what the note claims and the record lacks. Anyone could have written the note, so it
// counts only for the places that plugship deploys to. Even there, only a file whose hash it knows is deleted.
func (s *site) addNote(r *record) {
	if s.Project == "" || s.containOnce(s.noteFile()) != nil {
		return
	}
	n, err := jsonfile.Read[note](s.noteFile())
	if err != nil {
		return
	}
	s.savedNote = encode(n)
	for name, c := range n.Copies {
		dir := filepath.Join(s.Project, filepath.FromSlash(name))
		isRecorded := c == nil || (r.Copies[dir] != nil && maps.EqualFunc(r.Copies[dir].Hashes, c.Hashes, slices.Equal))
		if !isRecorded && s.holdsSkills(filepath.Dir(dir)) {
			r.Copies[dir] = union(r.Copies[dir], c)
		}
	}
	state := r.state()
	for _, e := range n.Servers {
		e.File = filepath.Join(s.Project, filepath.FromSlash(e.File))
		if e.Mode == Server && slices.Contains(s.tables(), e.Table) {
			state.Entries[e.Key] = &e.Entry
		}
	}
	r.setState(state)
}

// holdsSkills reports a folder of the project into which some client's skills are copied.
func (s *site) holdsSkills(dir string) bool {
	return slices.ContainsFunc(clients, func(c client) bool {
		route, isLoose := c.project.(loose)
		parent := filepath.Join(s.Project, filepath.FromSlash(route.skills))
		return isLoose && s.containOnce(parent) == nil && s.inFolder(parent, ".") == dir
	})
}
