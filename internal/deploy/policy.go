package deploy

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"

	"github.com/plugship/plugship/internal/clientfile"
	"github.com/plugship/plugship/internal/fault"
)

// An administrator can limit where a client takes plugins from. The client's own commands refuse then, and
// since plugship runs none, it reads the same settings. Those that come from a server or from MDM it cannot see.

// systemFolder gives a client's folder of managed settings. On Windows it lies in the folder that variable names.
func (s *site) systemFolder(linux, macOS, variable, windows string) string {
	switch runtime.GOOS {
	case "darwin":
		return filepath.Join(s.SystemRoot, macOS)
	case "windows":
		return filepath.Join(cmp.Or(s.SystemRoot, os.Getenv(variable)), windows)
	}
	return filepath.Join(s.SystemRoot, linux)
}

// managed decodes one top-level member of an administrator's file, and reports whether it is there.
func managed[T any](file, key string) (value T, isSet bool, err error) {
	doc, err := clientfile.Read(file)
	if err != nil {
		return value, false, err
	}
	member := doc.Table("")[key]
	if decode(member) == nil {
		return value, false, nil
	}
	if err := json.Unmarshal(member, &value); err != nil {
		return value, false, fault.New(fault.Invalid, "%s: %s is not understood: %w", file, key, err)
	}
	return value, true, nil
}

// A marketRule is one item of a list of marketplaces.
type marketRule struct {
	Source      string `json:"source"`
	Path        string `json:"path"`
	PathPattern string `json:"pathPattern"`
}

func (r marketRule) matches(dir string) bool {
	switch r.Source {
	case "directory":
		return r.Path == dir
	case "pathPattern":
		matches, _ := regexp.MatchString(r.PathPattern, dir)
		return matches
	}
	return false
}

func claudePolicy(s *site) error {
	dir := s.systemFolder("/etc/claude-code", "/Library/Application Support/ClaudeCode", "ProgramFiles", "ClaudeCode")
	files, _ := filepath.Glob(filepath.Join(dir, "managed-settings.d", "*.json"))
	files = append(files, filepath.Join(dir, "managed-settings.json"))
	for _, file := range files {
		blocked, _, err := managed[[]marketRule](file, "blockedMarketplaces")
		if err != nil {
			return err
		}
		if slices.ContainsFunc(blocked, func(r marketRule) bool { return r.matches(s.marketDir()) }) {
			return fault.Errorf("claude is not deployed to: blockedMarketplaces in %s covers %s", file, s.marketDir())
		}
	}
	return s.checkAllowList("claude", files)
}

func copilotPolicy(s *site) error {
	dir := s.systemFolder(
		"/etc/github-copilot", "/Library/Application Support/GitHubCopilot", "ProgramFiles", "GitHubCopilot")
	return s.checkAllowList("copilot", []string{filepath.Join(dir, "managed-settings.json")})
}

// checkAllowList joins the lists of the files, as Claude Code does.
func (s *site) checkAllowList(client string, files []string) error {
	strictFile := ""
	for _, file := range files {
		allowed, isSet, err := managed[[]marketRule](file, "strictKnownMarketplaces")
		if err != nil {
			return err
		}
		if slices.ContainsFunc(allowed, func(r marketRule) bool { return r.matches(s.marketDir()) }) {
			return nil
		}
		if isSet {
			strictFile = file
		}
	}
	if strictFile == "" {
		return nil
	}
	return fault.Advise(
		fault.Errorf("%s is not deployed to: strictKnownMarketplaces in %s does not list %s",
			client, strictFile, s.marketDir()),
		"an administrator can add: %s", encode(s.marketSource()))
}

func codexPolicy(s *site) error {
	type restriction struct {
		IsOn    bool `json:"restrict_to_allowed_sources"`
		Allowed map[string]struct {
			Source string `json:"source"`
			Path   string `json:"path"`
		} `json:"allowed_sources"`
	}
	dir := s.systemFolder("/etc/codex", "/etc/codex", "ProgramData", `OpenAI\Codex`)
	file := filepath.Join(dir, "requirements.toml")
	markets, _, err := managed[restriction](file, "marketplaces")
	if err != nil || !markets.IsOn {
		return err
	}
	for _, allowed := range markets.Allowed {
		if allowed.Source == "local" && filepath.Clean(allowed.Path) == s.marketDir() {
			return nil
		}
	}
	return fault.Advise(
		fault.Errorf("codex is not deployed to: restrict_to_allowed_sources in %s does not list %s",
			file, s.marketDir()),
		`an administrator can add that exact path under allowed_sources, with source = "local"`)
}

// geminiPolicy is for the user, whose plugins are extensions. An allow-list refuses any that was copied in.
func geminiPolicy(s *site) error {
	if s.Project != "" {
		return nil
	}
	dir := s.systemFolder("/etc/gemini-cli", "/Library/Application Support/GeminiCli", "ProgramData", "gemini-cli")
	file := cmp.Or(os.Getenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), filepath.Join(dir, "settings.json"))
	security, _, err := managed[struct{ AllowedExtensions []string }](file, "security")
	if err != nil || len(security.AllowedExtensions) == 0 {
		return err
	}
	return fault.Errorf("gemini is not deployed to: security.allowedExtensions in %s allows no copied extension", file)
}
