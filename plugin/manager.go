package plugin

import (
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/portable"
)

// LoadOptions say how a local folder is loaded.
type LoadOptions struct {
	// Trusted lists folders under which file hashes are not checked.
	Trusted []string
}

// Trusts reports whether the folder, once links are followed, is under a trusted path.
func (o LoadOptions) Trusts(dir string) bool {
	dir, err := portable.Resolve(dir)
	if err != nil {
		return false
	}
	for _, trusted := range o.Trusted {
		// An empty path would resolve to the working folder, and so trust all that is under it.
		if trusted == "" {
			continue
		}
		expanded, err := expandHome(trusted)
		if err != nil {
			continue
		}
		resolved, err := portable.Resolve(expanded)
		if err == nil && portable.Inside(resolved, dir) {
			return true
		}
	}
	return false
}

// Load opens a folder for use: its manifest must be valid and its file hashes must hold.
func Load(dir string, opts LoadOptions) (*Plugin, error) {
	p, err := Open(dir)
	if err != nil {
		return nil, err
	}
	if _, err := p.Manifest(); err != nil {
		return nil, err
	}
	if opts.Trusts(p.Root) {
		return p, nil
	}
	if err := p.CheckHashes(); err != nil {
		return nil, err
	}
	return p, nil
}

// A Manager loads plugins in order. Where two have a component of one kind and
// name, the later overrides the earlier. The zero value is ready to use.
type Manager struct {
	Options LoadOptions

	status Status
}

// Status says what a [Manager] has loaded.
type Status struct {
	Loaded    []Loaded   `json:"loaded"`
	Failed    []Failure  `json:"failed"`
	Assets    []Asset    `json:"assets"` // the components in force
	Overrides []Override `json:"overrides"`
}

// Loaded is one plugin that loaded.
type Loaded struct {
	Name    string   `json:"name"`
	Version string   `json:"version"`
	Root    string   `json:"root"`
	Skipped Findings `json:"skipped"` // why some of its components did not load
	Plugin  *Plugin  `json:"-"`
}

// A Failure is one plugin of which nothing loaded.
type Failure struct {
	Root   string `json:"root"`
	Reason string `json:"reason"`
	Err    error  `json:"-"`
}

// An Asset is a component, with the plugin that it comes from.
type Asset struct {
	Component
	Plugin string `json:"plugin"`
	Root   string `json:"root"`
}

// An Override is an asset that a later plugin replaced.
type Override struct {
	Earlier Asset `json:"earlier"`
	Later   Asset `json:"later"`
}

// Load loads each folder. One that fails is recorded, and the rest still load.
func (m *Manager) Load(dirs ...string) {
	for _, dir := range dirs {
		if err := m.loadOne(dir); err != nil {
			m.status.Failed = append(m.status.Failed, Failure{Root: dir, Reason: err.Error(), Err: err})
		}
	}
}

func (m *Manager) loadOne(dir string) error {
	p, err := Load(dir, m.Options)
	if err != nil {
		return err
	}
	return m.Add(p)
}

// Add takes a plugin that is already loaded or located. It loads the layout that names the plugin.
func (m *Manager) Add(p *Plugin) error {
	manifest, err := p.Manifest()
	if err != nil {
		return err
	}
	name, err := p.Name()
	if err != nil {
		return err
	}
	parts := p.readParts(manifest)

	// The list is never nil, so that JSON shows [] and not null.
	skipped := Findings{}
	skipped = append(skipped, parts.mcp.broken...)
	skipped = append(skipped, parts.mcp.Issues...)
	// Section 7.1 of Agent Plugins has a client skip a skill that does not conform.
	if manifest.Layout == AgentPlugins {
		conforming, faults := conformingSkills(parts.skills)
		parts.skills = conforming
		skipped = append(skipped, faults...)
	}

	all, err := p.Components()
	if err != nil {
		return err
	}
	components := append(parts.components(), slices.DeleteFunc(all, parts.leavesOut)...)
	for _, c := range unique(components, Component.kindAndName) {
		asset := Asset{Component: c, Plugin: name, Root: p.Root}
		// A client's hooks are named for their event and add up, so they override nothing.
		isClientHook := c.Kind == KindHook && manifest.Layout != Agentix
		if isClientHook {
			m.status.Assets = append(m.status.Assets, asset)
		} else {
			m.addOrOverride(asset)
		}
	}
	m.status.Loaded = append(m.status.Loaded, Loaded{
		Name:    name,
		Version: manifest.Version,
		Root:    p.Root,
		Skipped: skipped,
		Plugin:  p,
	})
	return nil
}

// leavesOut reports a component that the layout does not load beside its own skills and servers.
func (s *parts) leavesOut(c Component) bool {
	folder, _, _ := strings.Cut(c.File, "/")
	switch s.manifest.Layout {
	case Agentix:
		return true
	case AgentPlugins:
		// A client keeps its own files under a reverse-domain name (section 8.2).
		return c.Kind != KindHook || !slices.Contains(s.plugin.Extensions(), folder)
	}
	isLoaded := c.Kind == KindCommand || c.Kind == KindAgent || c.Kind == KindHook
	return !isLoaded || folder == agentixFolder
}

// conformingSkills gives the skills that may load, and the faults of the others.
func conformingSkills(skills []*Skill) (conforming []*Skill, faults Findings) {
	isTolerated := func(f Finding) bool {
		return slices.Contains([]string{ruleSkillExtraField, ruleSkillBOM, ruleSkillClient}, f.Rule)
	}
	for _, skill := range skills {
		issues := slices.DeleteFunc(skill.Issues(), isTolerated)
		if len(issues) == 0 {
			conforming = append(conforming, skill)
		}
		faults = append(faults, issues...)
	}
	return conforming, faults
}

// addOrOverride adds an asset, in place of an earlier one of the same kind and name if there is one.
func (m *Manager) addOrOverride(asset Asset) {
	at := slices.IndexFunc(m.status.Assets, func(a Asset) bool { return a.Kind == asset.Kind && a.Name == asset.Name })
	if at < 0 {
		m.status.Assets = append(m.status.Assets, asset)
		return
	}
	m.status.Overrides = append(m.status.Overrides, Override{Earlier: m.status.Assets[at], Later: asset})
	m.status.Assets[at] = asset
}

// Status says what loaded, what failed and what overrode what.
func (m *Manager) Status() Status {
	return Status{
		Loaded:    slices.Clone(m.status.Loaded),
		Failed:    slices.Clone(m.status.Failed),
		Assets:    slices.Clone(m.status.Assets),
		Overrides: slices.Clone(m.status.Overrides),
	}
}
