package plan

import (
	"bytes"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/git"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/text"
)

const reasonLitter = "editor or system litter"

var (
	// systemLitter matches the names that operating systems leave behind, which nobody commits on purpose.
	systemLitter = lazy.Regexp(`^(?:\.DS_Store|(?i:thumbs\.db|desktop\.ini)|__MACOSX|\._.*|.*:Zone\.Identifier)$`)

	// toolLitter matches the names that editors and tools leave behind.
	toolLitter = lazy.Regexp(`^(?:.*~|\..*\.sw[a-p]|.*\.sw[op]|\.#.*|#.*#|\.idea|__pycache__|\.hg|\.svn|` +
		regexp.QuoteMeta(atomicfile.Prefix) + `.*)$`)
)

// strayReason says why the node, at that path from the plugin's root, is no part of the plugin
// unless git tracks it. It is empty for most.
func strayReason(name string, n *node) string {
	switch {
	case toolLitter().MatchString(path.Base(name)) || name == ".vscode":
		return reasonLitter
	case isLocalSettings(name):
		return "a client's settings for this machine"
	case isDeployed(name, n):
		return "plugship sync deploys here, for the project's plugship.lock"
	case !n.isFolder():
		return ""
	case isOwnLayout(n.onDisk):
		return "a layout that plugship wrote"
	case !n.hasMode(modeSubmodule) && n.inRepo != "." && git.IsTop(n.onDisk):
		return "another git repository"
	}
	return ""
}

// endsWith reports whether a slash-separated path ends with those whole names.
func endsWith(name, end string) bool { return name == end || strings.HasSuffix(name, "/"+end) }

func isLocalSettings(name string) bool {
	return endsWith(name, ".claude/settings.local.json") || endsWith(name, ".github/copilot/settings.local.json")
}

// isDeployed reports what sync writes into a project. In a checkout, sync also has git ignore it.
// A copy of a skill holds only signed files and so carries no mark, and is known by its place beside the lock.
func isDeployed(name string, n *node) bool {
	parent := path.Dir(name)
	isIn := func(client string) bool { return endsWith(parent, client+"/skills") }
	if slices.ContainsFunc([]string{".agents", ".cline", ".cursor", ".gemini", ".opencode", ".qwen"}, isIn) {
		return n.isFolder() && exists(filepath.Join(n.onDisk, "..", "..", "..", "plugship.lock"))
	}
	isSettings := func(file string) bool { return endsWith(name, file) }
	if !slices.ContainsFunc(clientSettings, isSettings) || !n.isFile() {
		return endsWith(name, ".plugship-deployed.json") || endsWith(name, "plugship.local.toml")
	}
	// The name of a project's marketplace is unique to its checkout.
	settings, _ := text.ReadFile(n.onDisk)
	return projectMarket().Match(settings)
}

var (
	clientSettings = []string{
		".codex/config.toml", ".gemini/settings.json", ".opencode/opencode.json", ".opencode/opencode.jsonc",
		".qwen/settings.json",
	}
	projectMarket = lazy.Regexp(`@plugship-|markets[/\\]+plugship-`)
)

// isOwnLayout reports whether dir is an OCI layout that plugship wrote, such as the output of an earlier pack.
func isOwnLayout(dir string) bool {
	if _, err := os.Stat(filepath.Join(dir, "oci-layout")); err != nil {
		return false
	}
	index, _ := text.ReadFile(filepath.Join(dir, "index.json"))
	return bytes.Contains(index, []byte(`"dev.plugship.layout"`))
}
