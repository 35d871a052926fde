package plan

import (
	"bytes"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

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
	case !n.hasMode(modeSubmodule) && n.inRepo != "." && isCheckout(n.onDisk):
		return "another git repository"
	}
	return ""
}

// endsWith reports whether a slash-separated path ends with those whole names.
func endsWith(name, end string) bool { return name == end || strings.HasSuffix(name, "/"+end) }

func isLocalSettings(name string) bool {
	return endsWith(name, ".claude/settings.local.json") || endsWith(name, ".github/copilot/settings.local.json")
}

// isDeployed reports what sync writes into a project: copies of skills, and Codex's switches for its plugins.
// A copy holds only signed files and so carries no mark, and is known by its place beside the project's lock.
func isDeployed(name string, n *node) bool {
	parent := path.Dir(name)
	if endsWith(parent, ".agents/skills") || endsWith(parent, ".cursor/skills") {
		return n.isFolder() && exists(filepath.Join(n.onDisk, "..", "..", "..", "plugship.lock"))
	}
	if !endsWith(name, ".codex/config.toml") || !n.isFile() {
		return false
	}
	// The name of a project's marketplace is unique to its checkout.
	settings, _ := text.ReadFile(n.onDisk)
	return bytes.Contains(settings, []byte("@plugship-"))
}

// isOwnLayout reports whether dir is an OCI layout that plugship wrote, such as the output of an earlier pack.
func isOwnLayout(dir string) bool {
	if _, err := os.Stat(filepath.Join(dir, "oci-layout")); err != nil {
		return false
	}
	index, _ := text.ReadFile(filepath.Join(dir, "index.json"))
	return bytes.Contains(index, []byte(`"dev.plugship.layout"`))
}
