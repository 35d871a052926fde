package plugin

import (
	"slices"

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
	return err == nil && slices.ContainsFunc(o.Trusted, func(trusted string) bool {
		trusted, err := expandHome(trusted)
		if err != nil || trusted == "" {
			return false
		}
		trusted, err = portable.Resolve(trusted)
		return err == nil && portable.Inside(trusted, dir)
	})
}

// Load opens a folder for use: its manifest must be valid and its file hashes must hold.
func Load(dir string, opts LoadOptions) (*Plugin, error) {
	p, err := Open(dir)
	if err == nil {
		_, err = p.Manifest()
	}
	if err == nil && !opts.Trusts(p.Root) {
		err = p.CheckHashes()
	}
	if err != nil {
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
		p, err := Load(dir, m.Options)
		if err == nil {
			err = m.Add(p)
		}
		if err != nil {
			m.status.Failed = append(m.status.Failed, Failure{dir, err.Error(), err})
		}
	}
}

// Add takes a plugin that is already loaded or located. It loads the layout that names the plugin.
func (m *Manager) Add(p *Plugin) error {
	manifest, err := p.Manifest()
	if err != nil {
		return err
	}
	name, _ := p.Name()
	parts := p.readParts(manifest)
	skipped := append(Findings{}, slices.Concat(parts.mcp.broken, parts.mcp.Issues)...)
	// Section 7.1 of Agent Plugins has a client skip a skill that does not conform.
	parts.skills = slices.DeleteFunc(parts.skills, func(s *Skill) bool {
		if manifest.Layout != AgentPlugins {
			return false
		}
		faults := slices.DeleteFunc(s.Issues(), func(f Finding) bool { return f.Rule == ruleExtraKey || f.Rule == "skill-bom" })
		skipped = append(skipped, faults...)
		return len(faults) > 0
	})
	for _, c := range unique(parts.components(), func(c Component) string { return string(c.Kind) + " " + c.Name }) {
		m.put(Asset{c, name, p.Root}, c.Kind != KindHook || manifest.Layout == Agentix)
	}
	m.status.Loaded = append(m.status.Loaded, Loaded{name, manifest.Version, p.Root, skipped, p})
	return nil
}

// put adds an asset. A client's hooks are named for their event and add up, so they override nothing.
func (m *Manager) put(asset Asset, overrides bool) {
	at := slices.IndexFunc(m.status.Assets, func(a Asset) bool { return a.Kind == asset.Kind && a.Name == asset.Name })
	if at < 0 || !overrides {
		m.status.Assets = append(m.status.Assets, asset)
		return
	}
	m.status.Overrides = append(m.status.Overrides, Override{m.status.Assets[at], asset})
	m.status.Assets[at] = asset
}

// Status says what loaded, what failed and what overrode what.
func (m *Manager) Status() Status {
	s := m.status
	return Status{slices.Clone(s.Loaded), slices.Clone(s.Failed), slices.Clone(s.Assets), slices.Clone(s.Overrides)}
}
