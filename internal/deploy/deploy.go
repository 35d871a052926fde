// Package deploy makes verified plugins active in agent clients.
//
// All that a client needs is copies of files, and entries in its settings. A run works out which are
// wanted, observes which are there, compares the two in a pure function, and applies the steps in one
// batch. It starts no client. It is a guest in their folders, and changes nothing that is not its own.
package deploy

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/plugin"
)

// A Plugin is one verified tree, or one linked folder, to deploy.
type Plugin struct {
	Origin
	Name    string
	Clients []string
	Files   []File
	View    *plugin.Plugin // of those files
	DataDir string         // for its MCP servers
}

// An Origin says what a deployed plugin is, so that it can be held against a later policy.
type Origin struct {
	Repository string        `json:"repository,omitempty"`
	Release    cache.Release `json:"release"`
	// Link is the working folder that stands in for a release. The digest is then that of its list of files.
	Link string `json:"link,omitempty"`
}

// A File is one file of a plugin.
type File struct {
	plan.File
	SHA256 string

	generated []byte // its content, if it has no source
}

// FilesOf lists a cached tree.
func FilesOf(tree *artifact.Tree) []File {
	files := make([]File, len(tree.Files))
	for i, f := range tree.Files {
		source := filepath.Join(tree.Dir, filepath.FromSlash(f.Path))
		files[i].File = plan.File{Source: source, Target: f.Path, Size: f.Size, Executable: f.Executable}
		files[i].SHA256 = f.SHA256
	}
	return files
}

func generatedFile(content []byte) File {
	return File{SHA256: digest.FromBytes(content).Encoded(), generated: content}
}

// A Site is where plugins are deployed: one checkout, or the user.
type Site struct {
	Project   string // the project's folder; empty for the user
	Home      string // the user's home
	DataDir   string // plugship's own folder
	ConfigDir string // the folder of the user's policy, which the launcher has to find with no variable to go by
	// SystemRoot comes before the paths of administrators' settings. It is empty outside tests.
	SystemRoot string
}

// A Job is the state to reach.
type Job struct {
	Site
	Launcher string   // the plugship program, which clients run to start MCP servers
	Plugins  []Plugin // in order: of two skills with one name, the later wins
	Keep     []string // names of plugins to leave as they are
	// Listed names the plugins that the user still asks for. One that is taken out all the same, as a denied
	// release is, keeps the switches that turn it off. So its next release does not come back on.
	Listed []string
	DryRun bool
}

// A Report says what was done, or would be, and what a person should know.
type Report struct {
	Changes []string `json:"changes"`
	Notes   []string `json:"notes"`
	// Undeployed names the plugins of which a part could not be put in place. The notes say why.
	Undeployed []string `json:"undeployed,omitempty"`

	setAside []string
}

// Run brings the clients to the job's state, and clears away what checkouts that are gone have left in them.
// If one client fails, the others are still served.
func Run(ctx context.Context, job Job) (Report, error) {
	if job.DataDir == "" {
		return Report{}, nil
	}
	if !job.DryRun {
		clearAbandonedTurns(job.DataDir)
	}
	cleared, clearErr := clearDeadCheckouts(ctx, job)
	report, err := run(ctx, job)
	report.Changes = append(cleared, report.Changes...)
	if clearErr != nil {
		// That is no fault of this project, so it does not fail the job.
		report.Notes = append(report.Notes, clearErr.Error())
	}
	return report, err
}

// Withdraw takes out the plugins that choose picks from those that are deployed, and leaves the rest as they are.
func Withdraw(
	ctx context.Context, place Site, dryRun bool, choose func(map[string]*Deployed) []string,
) (Report, error) {
	return withRecord(ctx, Job{Site: place, DryRun: dryRun}, func(s *site, job Job, before *record) (Report, error) {
		chosen := choose(before.Plugins)
		if len(chosen) == 0 {
			return Report{}, nil
		}
		for name := range before.Plugins {
			job.Listed = append(job.Listed, name)
			if !slices.Contains(chosen, name) {
				job.Keep = append(job.Keep, name)
			}
		}
		for _, e := range before.Entries {
			job.Listed = appendNew(job.Listed, e.Plugin)
		}
		return s.run(ctx, job, before)
	})
}

// SetAside gives those of the changes that have moved someone's work.
func (r Report) SetAside() []string { return r.setAside }

func run(ctx context.Context, job Job) (Report, error) {
	return withRecord(ctx, job, func(s *site, job Job, before *record) (Report, error) {
		return s.run(ctx, job, before)
	})
}

// withRecord does something to a site within its turn, unless it has nothing and is to have nothing.
func withRecord(ctx context.Context, job Job, do func(*site, Job, *record) (Report, error)) (Report, error) {
	s := newSite(ctx, job.Site)
	if job.DataDir == "" || !s.hasWork(job) {
		return Report{}, nil
	}
	if !job.DryRun {
		unlock, err := s.turn().Take(ctx)
		if err != nil {
			return Report{}, err
		}
		defer unlock()
		s.clearDebris()
	}
	before, err := s.loadRecord()
	if err != nil {
		return Report{}, err
	}
	return do(s, job, before)
}

func (s *site) run(ctx context.Context, job Job, before *record) (Report, error) {
	wanted := s.want(job, before)
	observed := s.observe(ctx, wanted.State, before)
	if err := ctx.Err(); err != nil {
		return Report{}, err
	}
	wanted.keepOffSwitches(s, job.Listed, observed)
	s.inheritSwitches(wanted.State, observed)
	outcome := Compare(wanted.State, observed, job.Keep)

	a := &applying{
		site:      s,
		job:       job,
		before:    before,
		wanted:    wanted,
		Outcome:   outcome,
		owned:     observed.Owned,
		turnedOff: turnedOff(wanted.State, observed),
		failed:    map[string]bool{},
		unplaced:  map[string]bool{},
	}
	err := a.apply(ctx)
	return a.report(), errors.Join(errors.Join(wanted.errs...), err)
}
