package deploy

import (
	"bytes"
	"maps"
	"os"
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
	// A write would follow a link, which may lead to any file of the user's.
	if isLink(s.noteFile()) {
		if err := os.Remove(s.noteFile()); err != nil {
			return err
		}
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
	if s.Project == "" || isLink(s.noteFile()) || s.containOnce(s.noteFile()) != nil {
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
		if isRecorded || !isSafe(filepath.Base(dir)) || !s.holdsSkills(filepath.Dir(dir)) {
			continue
		}
		// The record says whose a copy is, so that the note cannot take it out of the reach of a denial.
		r.Copies[dir] = union(c, r.Copies[dir])
	}
	state := r.state()
	for _, e := range n.Servers {
		e.File = filepath.Join(s.Project, filepath.FromSlash(e.File))
		client, isServerTable := s.clientWithServersIn(e.Table)
		if e.Mode != Server || !isServerTable {
			continue
		}
		e.Clients = []string{client}
		if recorded := state.Entries[e.Key]; recorded != nil {
			e.Owner = recorded.Owner
		}
		state.Entries[e.Key] = &e.Entry
	}
	r.setState(state)
}

// clientWithServersIn is for the tables of the project in which each server is an entry.
func (s *site) clientWithServersIn(t Table) (string, bool) {
	for _, c := range clients {
		if route, isLoose := c.project.(loose); isLoose && slices.Contains(route.tables(s, c), t) {
			return c.name, true
		}
	}
	return "", false
}

// holdsSkills reports a folder of the project into which some client's skills are copied.
// A link could make that any folder, so it counts only where it really lies.
func (s *site) holdsSkills(dir string) bool {
	return slices.ContainsFunc(clients, func(c client) bool {
		route, isLoose := c.project.(loose)
		parent := filepath.Join(s.Project, filepath.FromSlash(route.skills))
		return isLoose && s.containOnce(parent) == nil && parent == dir && s.inFolder(parent, ".") == dir
	})
}
