package deploy

import (
	"path/filepath"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/portable"
)

// A Launch is the copy of a plugin from which a client starts its servers.
type Launch struct {
	Deployed
	Name      string
	Project   string // empty if it was deployed for the user
	ConfigDir string // the folder of the user's policy; empty if the record does not say

	dir  string
	copy *Copy
}

// FindLaunch gives nil for a folder that is not in one of plugship's marketplaces.
func FindLaunch(folder string) (*Launch, error) {
	dir, err := portable.Resolve(folder)
	if err != nil {
		return nil, err
	}
	// A client may start the launcher without the variables that name the data folder, so the path has to tell.
	marketDir := filepath.Dir(dir)
	market := filepath.Base(marketDir)
	isMarket := market == marketName("") || projectMarket().MatchString(market)
	if !isMarket || filepath.Base(filepath.Dir(marketDir)) != marketsIn("") {
		return nil, nil
	}
	r, err := readRecord(marketDir + ".json")
	if err != nil {
		return nil, err
	}
	l := &Launch{Name: filepath.Base(dir), Project: r.Project, ConfigDir: r.ConfigDir, dir: dir}
	for recorded, c := range r.Copies {
		if c.Plugin == l.Name && filepath.Base(filepath.Dir(recorded)) == market && filepath.Base(recorded) == l.Name {
			l.copy = c
		}
	}
	deployed := r.Plugins[l.Name]
	if l.copy == nil || deployed == nil || deployed.IsUnfinished {
		return nil, l.advise(fault.New(fault.Tampered, "%s is not a copy that plugship has finished deploying", dir))
	}
	l.Deployed = *deployed
	return l, nil
}

// CheckFiles refuses a copy that lacks a file, has an edited one, or has one added that would be loaded.
// It deletes the bytecode that Python would run in place of the checked source.
func (l *Launch) CheckFiles() error {
	found, err := observeFolder(l.dir, l.copy, l.copy)
	if err != nil {
		return err
	}
	step := update(l.dir, l.copy, l.copy, found)
	if changed := append(step.Aside, step.Write...); len(changed) > 0 {
		return l.advise(fault.New(fault.Tampered, "%s was edited, added or deleted since %s was deployed",
			filepath.Join(l.dir, changed[0]), l.Name))
	}
	for _, name := range step.Debris {
		if filepath.Ext(name) != ".pyc" {
			continue
		}
		if err := removeIfThere(filepath.Join(l.dir, name)); err != nil {
			return err
		}
	}
	return nil
}

func (l *Launch) advise(err error) error {
	if l.Project == "" {
		return fault.Advise(err, "to restore it and keep any changes aside: plugship sync --global")
	}
	return fault.Advise(err, "to restore it and keep any changes aside, run plugship sync in %s", l.Project)
}
