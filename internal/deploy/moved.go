package deploy

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/jsonfile"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/text"
)

// followMove takes over from a project whose folder is gone and whose traces are here: it has been
// renamed. Its copies in the project stay ours, and its marketplace leaves the clients.
func (s *site) followMove(ctx context.Context) error {
	if s.Project == "" {
		return nil
	}
	markets := filepath.Dir(s.marketDir())
	entries, _ := os.ReadDir(markets)
	for _, entry := range entries {
		// The old site has no clients and no plugins, so applying it withdraws all that it owns.
		old := &site{
			Job:    Job{Project: s.Project, Home: s.Home, DataDir: s.DataDir, DryRun: s.DryRun},
			market: strings.TrimSuffix(entry.Name(), ".json"),
		}
		old.state, _ = jsonfile.Read[state](filepath.Join(markets, entry.Name()))
		if !old.state.isProjectGone() {
			continue
		}
		moved := old.state.moveFolders(s.Project)
		if old.isNamedInSettings() || anyIntact(moved) {
			return s.takeOver(ctx, old, moved)
		}
	}
	return nil
}

func (st *state) isProjectGone() bool {
	if st.Project == "" {
		return false
	}
	_, err := os.Stat(st.Project)
	return errors.Is(err, fs.ErrNotExist)
}

// moveFolders takes the copies inside the project out of the state, and gives them by their paths in newProject.
func (st *state) moveFolders(newProject string) map[string]*owned {
	moved := map[string]*owned{}
	for dir, own := range st.Folders {
		if !portable.Inside(st.Project, dir) {
			continue
		}
		rel, _ := filepath.Rel(st.Project, dir)
		moved[filepath.Join(newProject, rel)] = own
		delete(st.Folders, dir)
	}
	return moved
}

// takeOver claims the copies that moved with the project, and removes whatever else the old site owns.
func (s *site) takeOver(ctx context.Context, old *site, moved map[string]*owned) error {
	s.state.Folders = moved
	if err := s.change("take over from "+old.state.Project+", which has moved here", s.save); err != nil {
		return err
	}
	err := old.apply(ctx)
	s.Changes = append(s.Changes, old.Changes...)
	if err != nil {
		return err
	}
	if s.DryRun {
		return nil
	}
	marketErr := os.RemoveAll(old.marketDir())
	stateErr := os.Remove(old.stateFile())
	return errors.Join(marketErr, stateErr)
}

// isNamedInSettings reports whether any client's settings name a plugin of this marketplace.
func (s *site) isNamedInSettings() bool {
	for name := range s.state.Enabled {
		r, ok := clients[name].(registrar)
		if !ok {
			continue
		}
		file := r.settings(s)
		if err := s.contain(file); err != nil {
			continue
		}
		settings, _ := text.ReadFile(file)
		if bytes.Contains(settings, []byte("@"+s.market+`"`)) {
			return true
		}
	}
	return false
}

// anyIntact reports whether any of the copies has all its files, as plugship wrote them.
func anyIntact(folders map[string]*owned) bool {
	// When nothing is wanted, exactly the files that are unchanged count as obsolete.
	empty := folder{files: map[string]artifact.File{}}
	for dir, own := range folders {
		w, err := compare(dir, own, empty)
		if err == nil && len(w.obsolete) == len(own.Files) {
			return true
		}
	}
	return false
}
