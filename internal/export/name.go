package export

import (
	"path"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/release"
)

const (
	fallbackName = "exported-plugins"
	longestName  = 64
)

var (
	kebabCase    = lazy.Regexp(`^[a-z0-9]+(-[a-z0-9]+)*$`)
	notKebabCase = lazy.Regexp(`[^a-z0-9]+`)
	// looksOfficial matches what a client may refuse as an imitation of its maker's marketplace.
	looksOfficial = lazy.Regexp(`claude|anthropic|openai|copilot`)
)

// reservedNames are among those that Claude Code keeps for itself.
var reservedNames = []string{
	"agent-skills", "builtin", "cargo", "claude-plugins-official", "gh", "github", "inline", "knowledge-work-plugins",
	"npm", "pip", "skills-dir", "synced", "uv",
}

// checkName says why a client would refuse a marketplace's name. The empty name asks for the default.
func checkName(name string) error {
	switch {
	case name == "":
		return nil
	case !kebabCase().MatchString(name) || len(name) > longestName:
		return fault.New(fault.Usage,
			"%.100q cannot name a marketplace: use up to %d lower-case letters, digits and single dashes",
			name, longestName)
	case slices.Contains(reservedNames, name) || strings.HasPrefix(name, "claudeai-"):
		return fault.New(fault.Usage, "%q cannot name a marketplace: Claude Code reserves it", name)
	}
	return nil
}

// defaultName is acme-plugins for ghcr.io/acme/notes. It comes from the
// sources and not from the folder, so that they give the same bytes anywhere.
func defaultName(releases []*release.Release) string {
	owner, _, _ := strings.Cut(path.Dir(releases[0].Request.Ref.Path()), "/")
	owner = strings.Trim(notKebabCase().ReplaceAllString(owner, "-"), "-")
	name := strings.TrimSuffix(owner, "-plugins") + "-plugins"
	if checkName(name) != nil || looksOfficial().MatchString(name) {
		return fallbackName
	}
	return name
}
