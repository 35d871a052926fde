package deploy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/settings"
)

// Projects lists the checkouts that have something deployed from a data folder, whether or not they still exist.
func Projects(dataDir string) (projects []string) {
	entries, _ := os.ReadDir(marketsIn(dataDir))
	for _, entry := range entries {
		market, isRecord := strings.CutSuffix(entry.Name(), ".json")
		if !isRecord {
			continue
		}
		project := projectIn(filepath.Join(marketsIn(dataDir), entry.Name()))
		if project != "" && marketName(project) == market {
			projects = append(projects, project)
		}
	}
	return projects
}

// projectIn reads no more of a record than its start, so that many checkouts do not slow each other's sync.
func projectIn(recordFile string) string {
	f, err := os.Open(recordFile)
	if err != nil {
		return ""
	}
	defer f.Close()
	decoder := json.NewDecoder(f)
	// The project is the seventh token: {"version": 1, "value": {"project": …
	var token json.Token
	for range 7 {
		token, _ = decoder.Token()
	}
	project, _ := token.(string)
	return project
}

// clearDeadCheckouts takes out of the clients all that was deployed for a folder which is gone. Plugins' data stays.
func clearDeadCheckouts(ctx context.Context, job Job) (changes []string, _ error) {
	var errs []error
	for _, project := range Projects(job.DataDir) {
		if _, err := os.Stat(project); !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		dead := job.Site
		dead.Project = project
		report, err := Clear(ctx, dead, job.DryRun)
		changes = append(changes, report.Changes...)
		errs = append(errs, err)
	}
	return changes, errors.Join(errs...)
}

// clearAbandonedTurns removes what runs that were killed have left beside the records, whichever site they were for.
// A turn that can be taken has no holder, so nobody is writing that site's record.
func clearAbandonedTurns(dataDir string) {
	entries, _ := os.ReadDir(marketsIn(dataDir))
	for _, entry := range entries {
		market, isTurn := strings.CutSuffix(entry.Name(), turnSuffix)
		if !isTurn {
			continue
		}
		s := &site{Site: Site{DataDir: dataDir}, market: market}
		if unlock, err := s.turn().Try(); err == nil {
			atomicfile.DiscardStaged(s.recordFile())
			unlock()
		}
	}
}

// clearDebris removes what a killed run has left outside the copies. The caller has the site's turn.
func (s *site) clearDebris() {
	atomicfile.DiscardStaged(s.recordFile())
	if s.Project != "" && s.containOnce(s.noteFile()) == nil {
		atomicfile.DiscardStaged(s.noteFile())
	}
	if s.checkout.Top != "" {
		clearAbandonedEdit(s.checkout.ExcludeFile())
	}
	for _, t := range s.tables() {
		if s.containOnce(t.File) == nil {
			clearAbandonedEdit(t.File)
		}
	}
}

// Clear takes all that a checkout which is gone has left out of the clients.
func Clear(ctx context.Context, dead Site, dryRun bool) (Report, error) {
	job := Job{Site: dead, DryRun: dryRun}
	gone := "which is gone"
	if exists(dead.Project) {
		gone = "which has no " + settings.ProjectFile
		// The file may only be on another branch, so what the user has turned off is remembered.
		deployed, _ := Plugins(ctx, dead)
		job.Listed = slices.Collect(maps.Keys(deployed))
	}
	report, err := run(ctx, job)
	if err != nil {
		return Report{}, fault.Errorf("cannot clear away the plugins of %s, %s: %w", dead.Project, gone, err)
	}
	if len(report.Changes) > 0 {
		cleared := fmt.Sprintf("clear away the plugins of %s, %s", dead.Project, gone)
		report.Changes = append([]string{cleared}, report.setAside...)
	}
	return report, nil
}

// Plugins gives what the record says is deployed to a site, by name.
func Plugins(ctx context.Context, place Site) (map[string]*Deployed, error) {
	if place.DataDir == "" {
		return nil, nil
	}
	r, err := newSite(ctx, place).loadRecord()
	if err != nil {
		return nil, err
	}
	return r.Plugins, nil
}
