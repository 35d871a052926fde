package plugin

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/text"
)

// A Layout is one convention for a plugin folder.
type Layout string

// The layouts, in the order in which they name a folder that holds several.
const (
	AgentPlugins Layout = "agent-plugins"
	Agentix      Layout = "agentix"
	ClientLayout Layout = "client"
	SkillsOnly   Layout = "skills"
)

// The schemas of Agent Plugins 1.0.0.
const (
	ManifestSchema = "https://agent-plugins.org/schemas/1.0.0/plugin.schema.json"
	MCPSchema      = "https://agent-plugins.org/schemas/1.0.0/mcp.schema.json"
)

// IsManifest reports whether a slash-separated path from a plugin's root is that of a manifest.
func IsManifest(path string) bool {
	return IsMainManifest(path) || slices.Contains(sideManifests, path)
}

// IsMainManifest is [IsManifest] less the manifests that only Copilot or Gemini CLI reads.
// Those name a plugin only if it has no other.
func IsMainManifest(path string) bool { return slices.Contains(mainManifests, path) }

// A Manifest is what a plugin says about itself.
type Manifest struct {
	Layout      Layout   `json:"layout"`
	File        string   `json:"file"` // from the plugin's root; empty for a folder of skills
	Name        string   `json:"name"` // empty for skills that declare none; see [Plugin.Name]
	Version     string   `json:"version"`
	Description string   `json:"description"`
	Author      Author   `json:"author"`
	Homepage    string   `json:"homepage"`
	Repository  string   `json:"repository"`
	License     string   `json:"license"`
	Keywords    []string `json:"keywords"`

	// SchemaVersion is the version of Agent Plugins that it declares, if that is its layout.
	SchemaVersion string `json:"-"`
	// Extensions holds each client's own data, unread, by namespace.
	Extensions map[string]json.RawMessage `json:"-"`
	// Issues are the faults that do not stop the plugin from loading.
	Issues Findings `json:"-"`

	doc object
}

// An Author is who made a plugin.
type Author struct {
	Name  string `json:"name"`
	Email string `json:"email"`
	URL   string `json:"url"`
}

// Manifest gives the manifest that names the plugin. A fatal fault in it is a [*ValidationError].
func (p *Plugin) Manifest() (*Manifest, error) {
	all, err := p.manifests()
	if err != nil {
		return nil, err
	}
	if err := all[0].Issues.Err(false); err != nil {
		return nil, err
	}
	return all[0], nil
}

// Manifests gives every manifest that loads, the one that names the plugin first.
func (p *Plugin) Manifests() ([]*Manifest, error) {
	if _, err := p.Manifest(); err != nil {
		return nil, err
	}
	all, err := p.manifests()
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(all), (*Manifest).hasFatalFault), nil
}

func (m *Manifest) hasFatalFault() bool { return m.Issues.Err(false) != nil }

// Name gives the plugin's own name, or that of its folder if it declares none.
func (p *Plugin) Name() (string, error) {
	m, err := p.Manifest()
	if err != nil {
		return "", err
	}
	return cmp.Or(m.Name, filepath.Base(p.Root)), nil
}

var portableName = lazy.Regexp(`^[a-z0-9]([a-z0-9.-]{0,62}[a-z0-9])?$`)

// ValidName reports whether Agent Plugins 1.0.0 allows a plugin of that name.
func ValidName(name string) bool {
	return portableName().MatchString(name) && !strings.Contains(name, "--") && !strings.Contains(name, "..")
}

const nameRule = "use 1 to 64 of a-z, 0-9, - and ., with a letter or digit at each end and no -- or .."

// hasMarker reports whether the root has a manifest or a SKILL.md, either of which marks a plugin.
func (p *Plugin) hasMarker() bool {
	return p.isFile(skillFile) || slices.ContainsFunc(slices.Concat(mainManifests, sideManifests), p.isPresent)
}

// rootSkillName is the name of a skill that is the whole plugin.
func (p *Plugin) rootSkillName() string {
	all, _ := p.manifests()
	return cmp.Or(all[0].Name, filepath.Base(p.Root))
}

func (p *Plugin) isAgentPlugin() bool {
	all, _ := p.manifests()
	return all[0].Layout == AgentPlugins
}

// isLaterAgentPlugin reports an Agent Plugin of a version after 1.0.0.
func (p *Plugin) isLaterAgentPlugin() bool {
	all, _ := p.manifests()
	return p.isAgentPlugin() && all[0].SchemaVersion != checkedVersion
}

func (p *Plugin) notAPlugin() error {
	const format = "%s is not a plugin: it has no plugin.json, no .claude-plugin/plugin.json or the like, " +
		"no SKILL.md and no skills/*/SKILL.md\n" +
		"  to start one: plugship init %s; to find those inside it: plugship list %[2]s"
	return fault.New(ErrNotFound, format, text.Line(p.Root), text.Word(p.Root))
}
