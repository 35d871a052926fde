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
	markets := filepath.Dir(s.marketDir())
	entries, _ := os.ReadDir(markets)
	for _, entry := range entries {
		old := &site{Job: Job{Project: s.Project, Home: s.Home, DataDir: s.DataDir, DryRun: s.DryRun}, market: strings.TrimSuffix(entry.Name(), ".json")}
		old.state, _ = jsonfile.Read[state](filepath.Join(markets, entry.Name()))
		if _, err := os.Stat(old.state.Project); s.Project == "" || old.state.Project == "" || !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		moved := map[string]*owned{}
		for dir, own := range old.state.Folders {
			if rel, _ := filepath.Rel(old.state.Project, dir); portable.Inside(old.state.Project, dir) {
				moved[filepath.Join(s.Project, rel)] = own
				delete(old.state.Folders, dir)
			}
		}
		if !old.isNamedInSettings() && !anyIntact(moved) {
			continue
		}
		s.state.Folders = moved
		if err := s.change("take over from "+old.state.Project+", which has moved here", s.save); err != nil {
			return err
		}
		err := old.apply(ctx)
		if s.Changes = append(s.Changes, old.Changes...); err != nil || s.DryRun {
			return err
		}
		return errors.Join(os.RemoveAll(old.marketDir()), os.Remove(old.marketDir()+".json"))
	}
	return nil
}

func (s *site) isNamedInSettings() bool {
	for name := range s.state.Enabled {
		if r, ok := clients[name].(registrar); ok && s.contain(r.settings(s)) == nil {
			if settings, _ := text.ReadFile(r.settings(s)); bytes.Contains(settings, []byte("@"+s.market+`"`)) {
				return true
			}
		}
	}
	return false
}

func anyIntact(folders map[string]*owned) bool {
	for dir, own := range folders {
		if w, err := compare(dir, own, folder{files: map[string]artifact.File{}}); err == nil && len(w.obsolete) == len(own.Files) {
			return true
		}
	}
	return false
}
