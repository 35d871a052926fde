//go:build unix

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"github.com/plugship/plugship/internal/must"
)

// This is the oracle of [TestModel]. It reads the lock and the clients' files, and shares no code with the product.

func (m *model) inHome(name string) string { return filepath.Join(m.user.dir, name) }

func (m *model) dataDir() string { return m.inHome("data") }

func (m *model) projectDir(s *site) string {
	if s.isGlobal() {
		return filepath.Dir(cmp.Or(m.globalList(), m.inHome("none/plugship.toml")))
	}
	return s.dir
}

// globalList is empty until the user has added something. Its folder depends on the system.
func (m *model) globalList() string {
	for _, config := range []string{".config", "Library/Application Support"} {
		if file := m.inHome(config + "/plugship/plugship.toml"); exists(file) {
			return file
		}
	}
	return ""
}

// contentOf is empty for a file that is not there.
func contentOf(file string) string {
	data, _ := os.ReadFile(file)
	return string(data)
}

// filesIn lists all but the folders, at any depth.
func filesIn(dirs ...string) (files []string) {
	for _, dir := range dirs {
		_ = filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files = append(files, file)
			}
			return nil
		})
	}
	return files
}

func isMine(name string) bool { return strings.HasPrefix(name, mine) }

func (m *model) locked(s *site) map[string]edition {
	var lock struct {
		Plugin []struct{ Name, Version string }
	}
	check(m.t, toml.Unmarshal([]byte(contentOf(filepath.Join(m.projectDir(s), "plugship.lock"))), &lock))
	releases := map[string]edition{}
	for _, p := range lock.Plugin {
		releases[p.Name] = edition{p.Name, p.Version}
	}
	return releases
}

func (m *model) locksDenied(s *site) bool {
	for _, r := range m.locked(s) {
		if m.denied[r] {
			return true
		}
	}
	return false
}

// wanted is the lock less what is denied, with each linked folder in place of its release.
func (m *model) wanted(s *site) map[string]edition {
	releases := m.locked(s)
	for name, r := range releases {
		if m.denied[r] {
			delete(releases, name)
		}
	}
	for name := range s.links {
		releases[name] = edition{name, linkedVersion}
	}
	return releases
}

// marketName finds the name of a checkout's marketplace in any text, and in that the name of the checkout.
var marketName = regexp.MustCompile(`plugship-([a-z]+\d{3})-[0-9a-f]{10}`)

// siteIn gives the name of the site whose marketplace a setting's name has.
func siteIn(member string) string {
	if match := marketName.FindStringSubmatch(member); match != nil {
		return match[1]
	}
	return "global"
}

func (m *model) marketDir(s *site) string {
	markets := filepath.Join(m.dataDir(), "markets")
	if s.isGlobal() {
		return filepath.Join(markets, "plugship")
	}
	found := must.Get(filepath.Glob(markets + "/plugship-" + s.name + "-" + strings.Repeat("?", 10)))
	return append(found, filepath.Join(markets, "absent"))[0]
}

func (m *model) codexCache(s *site) string {
	return m.inHome(".codex/plugins/cache/" + filepath.Base(m.marketDir(s)))
}

// skillFolders are where the clients that take no plugins look for skills.
func (m *model) skillFolders(s *site) (dirs []string) {
	if s.isGlobal() {
		return []string{m.inHome(".agents/skills"), m.inHome(".cline/skills"), m.inHome(".config/opencode/skills")}
	}
	for _, client := range []string{".agents", ".cline", ".cursor", ".gemini", ".opencode", ".qwen"} {
		dirs = append(dirs, filepath.Join(s.dir, client, "skills"))
	}
	return dirs
}

// wantedFiles gives the content of each file that the clients should have for a site.
func (m *model) wantedFiles(s *site) map[string]string {
	files := map[string]string{}
	for _, r := range m.wanted(s) {
		files[filepath.Join(m.marketDir(s), ".claude-plugin/marketplace.json")] = fmt.Sprint(sortedKeys(m.wanted(s)))
		wholeCopies := []string{filepath.Join(m.marketDir(s), r.name), filepath.Join(m.codexCache(s), r.name, r.version)}
		skillFolders := m.skillFolders(s)
		if s.isGlobal() {
			wholeCopies = append(wholeCopies, m.inHome(".cursor/plugins/local/"+r.name))
			for _, client := range []string{"gemini", "qwen"} {
				extension := m.inHome("." + client + "/extensions/" + r.name)
				skillFolders = append(skillFolders, extension+"/skills")
				files[extension+"/"+client+"-extension.json"] = fmt.Sprint(r.name, r.version, r.servers())
			}
		}
		for name, content := range r.files() {
			for _, dir := range wholeCopies {
				files[filepath.Join(dir, name)] = content
			}
			for _, dir := range skillFolders {
				if inSkills, isSkill := strings.CutPrefix(name, "skills/"); isSkill {
					files[filepath.Join(dir, inSkills)] = content
				}
			}
		}
	}
	return files
}

// foundFiles is in the form of [model.wantedFiles], which sums up each file that plugship generates.
func (m *model) foundFiles(s *site) map[string]string {
	dirs := append(m.skillFolders(s), m.marketDir(s), m.codexCache(s))
	if s.isGlobal() {
		dirs = append(dirs, m.inHome(".cursor/plugins"), m.inHome(".gemini/extensions"), m.inHome(".qwen/extensions"))
	}
	files := map[string]string{}
	for _, file := range filesIn(dirs...) {
		name, content := filepath.Base(file), contentOf(file)
		var generated struct {
			Name, Version string
			MCPServers    map[string]any
			Plugins       []struct{ Name string }
		}
		_ = json.Unmarshal([]byte(content), &generated)
		isExecutable := must.Get(os.Stat(file)).Mode()&0o100 != 0
		switch {
		case isMine(name) || name == "extension-enablement.json":
		case name == "marketplace.json":
			var names []string
			for _, p := range generated.Plugins {
				names = append(names, p.Name)
			}
			files[file] = fmt.Sprint(names)
		case strings.HasSuffix(name, "-extension.json"):
			files[file] = fmt.Sprint(generated.Name, generated.Version, sortedKeys(generated.MCPServers))
		case isExecutable != strings.HasPrefix(content, "#!"):
			files[file] = "a file with the wrong mode"
		default:
			files[file] = content
		}
	}
	return files
}

// A table is an object in a client's settings file or, with no name, the whole file.
type table struct{ kind, file, name string }

// isStrict reports a file that its client reads only if it is plain JSON.
func (t table) isStrict() bool {
	isLocal := filepath.Base(t.file) == "settings.local.json"
	return isLocal || strings.Contains(t.file, "/.claude/") || strings.Contains(t.file, "/.cline/")
}

func (m *model) tables(s *site) []table {
	claude, copilot := s.dir+"/.claude/settings.local.json", s.dir+"/.github/copilot/settings.local.json"
	codex := m.inHome(".codex/config.toml")
	own := []table{
		{"parked", codex, "plugins"},
		{"switches", s.dir + "/.codex/config.toml", "plugins"},
		{"servers", s.dir + "/.gemini/settings.json", "mcpServers"},
		{"servers", s.dir + "/.qwen/settings.json", "mcpServers"},
		{"servers", s.dir + "/.opencode/opencode.json", "mcp"},
	}
	if s.isGlobal() {
		claude, copilot = m.inHome(".claude/settings.json"), m.inHome(".copilot/settings.json")
		own = []table{
			{"switches", codex, "plugins"},
			{"servers", m.inHome(".cline/data/settings/cline_mcp_settings.json"), "mcpServers"},
			{"servers", m.inHome(".config/opencode/opencode.json"), "mcp"},
			{"enablement", m.inHome(".gemini/extensions/extension-enablement.json"), ""},
			{"enablement", m.inHome(".qwen/extensions/extension-enablement.json"), ""},
		}
	}
	return append(own,
		table{"switches", claude, "enabledPlugins"},
		table{"markets", claude, "extraKnownMarketplaces"},
		table{"switches", copilot, "enabledPlugins"},
		table{"markets", copilot, "extraKnownMarketplaces"},
		table{"markets", codex, "marketplaces"},
		table{"known", m.inHome(".claude/plugins/known_marketplaces.json"), ""},
		table{"installed", m.inHome(".claude/plugins/installed_plugins.json"), "plugins"},
	)
}

func (m *model) members(t table) map[string]any {
	content := contentOf(t.file)
	var top map[string]any
	switch {
	case content == "":
	case strings.HasSuffix(t.file, ".toml"):
		check(m.t, toml.Unmarshal([]byte(content), &top))
	case t.isStrict():
		check(m.t, json.Unmarshal([]byte(content), &top))
	default:
		check(m.t, json.Unmarshal(must.Get(hujson.Standardize([]byte(content))), &top))
	}
	if t.name == "" {
		return top
	}
	members, _ := top[t.name].(map[string]any)
	return members
}

func isOff(value any) bool {
	fields, _ := value.(map[string]any)
	return value == false || fields["enabled"] == false || fields["disabled"] == true || fields["overrides"] != nil
}

func (m *model) isStillOff(off offSwitch) bool { return isOff(m.members(off.table)[off.member]) }

// wantedMembers gives the texts that each of the site's settings should hold.
func (m *model) wantedMembers(s *site, t table) map[string][]string {
	market := m.marketDir(s)
	members := map[string][]string{}
	for _, r := range m.wanted(s) {
		id := r.name + "@" + filepath.Base(market)
		root := filepath.Join(market, r.name)
		switch t.kind {
		case "markets", "known":
			members[filepath.Base(market)] = []string{market}
		case "installed":
			members[id] = []string{root, r.version, cmp.Or(s.dir, "user")}
		case "parked", "switches":
			members[id] = nil
		case "servers":
			if r.version == linkedVersion {
				root = filepath.Join(m.working, r.name)
			}
			for _, server := range r.servers() {
				members[server] = []string{root, server}
			}
		}
	}
	return members
}

func (m *model) checkTable(s *site, t table) {
	m.t.Helper()
	found, wanted := m.members(t), m.wantedMembers(s, t)
	for _, name := range sortedKeys(wanted) {
		if found[name] == nil {
			m.t.Fatalf("%s lacks %s", t.file, name)
		}
		for _, text := range wanted[name] {
			if value := string(must.Get(json.Marshal(found[name]))); !strings.Contains(value, `"`+text+`"`) {
				m.t.Fatalf("%s has %s for %s, which lacks %q", t.file, value, name, text)
			}
		}
	}
	for _, name := range sortedKeys(found) {
		_, isWanted := wanted[name]
		isTurnedOff := slices.ContainsFunc(m.switches, func(off offSwitch) bool {
			return off.table == t && off.member == name
		})
		isShared := strings.HasPrefix(t.file, m.user.dir+"/")
		isWorktreesSwitch := strings.HasPrefix(siteIn(name), "tree") && siteIn(name) != s.name && found[name] == false
		switch {
		case isMine(name) || isTurnedOff || (isShared && siteIn(name) != s.name):
		case isWorktreesSwitch && strings.Contains(t.file, "/.claude/"):
			// Claude Code has put that there, and it loads nothing.
		case !isWanted:
			m.t.Fatalf("%s has %s, which %s does not ask for", t.file, name, s.name)
		case t.kind != "servers" && isOff(found[name]) != (t.kind == "parked") && !m.mayBeOff(t, name):
			m.t.Fatalf("%s has %v for %s", t.file, found[name], name)
		}
	}
}

// mayBeOff holds for a switch that has outlived its plugin, at a site that has not been synced in between.
func (m *model) mayBeOff(t table, member string) bool {
	return slices.Contains(m.lapsed, offSwitch{table: t, member: member})
}

// checkClients holds after every step, and so shows that nothing done at one site disturbs another.
func (m *model) checkClients() {
	m.t.Helper()
	for _, w := range m.writings {
		if !m.isKept(w) {
			m.t.Fatalf("%s is no longer in %s, and is not set aside", w.text, w.file)
		}
	}
	m.checkSwitches()
	for _, s := range m.sites {
		if !s.isSettled {
			continue
		}
		m.wantSame("the clients of "+s.name+" differ from its lock", m.foundFiles(s), m.wantedFiles(s))
		for _, t := range m.tables(s) {
			m.checkTable(s, t)
		}
	}
}

// checkSwitches lets a switch go only along with its plugin.
func (m *model) checkSwitches() {
	m.t.Helper()
	m.switches = slices.DeleteFunc(m.switches, func(off offSwitch) bool {
		_, isWanted := m.wanted(off.site)[off.plugin]
		_, isLocked := m.locked(off.site)[off.plugin]
		// A server that is denied has to go, and its switch is a part of it.
		mustStay := isWanted || (isLocked && off.kind != "servers")
		if mustStay && !m.isStillOff(off) {
			m.t.Fatalf("%s is no longer off in %s", off.member, off.file)
		}
		if !mustStay {
			m.lapsed = append(m.lapsed, offSwitch{table: off.table, member: off.member})
		}
		return !mustStay
	})
}

func (m *model) isKept(w writing) bool {
	holds := func(file string) bool { return strings.Contains(contentOf(file), w.text) }
	isAside := func(home *user) bool { return slices.ContainsFunc(filesIn(home.dir+"/data/aside"), holds) }
	return holds(w.file) || slices.ContainsFunc(m.homes, isAside)
}

// checkNoDeadCheckouts looks for a marketplace of a checkout that is gone, in the clients and in plugship's data.
func (m *model) checkNoDeadCheckouts() {
	m.t.Helper()
	for _, file := range filesIn(m.inHome(".claude"), m.inHome(".codex"), m.dataDir()+"/markets") {
		text := file
		if !strings.HasPrefix(file, m.dataDir()) && !isDebris(file) {
			text += contentOf(file)
		}
		for _, match := range marketName.FindAllStringSubmatch(text, -1) {
			if !slices.ContainsFunc(m.sites, func(s *site) bool { return s.name == match[1] }) {
				m.t.Fatalf("%s still has %s", file, match[0])
			}
		}
	}
}

func (m *model) checkGitStatus(s *site) {
	m.t.Helper()
	if s.isGlobal() {
		return
	}
	for line := range strings.Lines(m.git(s, "status", "--porcelain", "--untracked-files=all")) {
		file := strings.Fields(line)[1]
		if file != "plugship.toml" && file != "plugship.lock" && !m.usersFiles[file] {
			m.t.Fatalf("git status in %s shows %s", s.name, file)
		}
	}
}

func isDebris(file string) bool {
	name := filepath.Base(file)
	return strings.HasPrefix(name, ".plugship-staged-") || name == ".plugship-turn" || strings.HasSuffix(name, ".turn")
}

// checkNoDebris looks in the home only once every site has had the sync that follows a kill.
func (m *model) checkNoDebris(s *site) {
	m.t.Helper()
	files := filesIn(m.projectDir(s))
	if !slices.ContainsFunc(m.sites, func(s *site) bool { return !s.isSettled }) {
		files = m.allFiles()
	}
	// What is staged among the approvals is not yet cleared away.
	files = slices.DeleteFunc(files, func(file string) bool { return filepath.Dir(file) == m.dataDir()+"/projects" })
	if at := slices.IndexFunc(files, isDebris); at >= 0 {
		m.t.Fatalf("%s is left over", files[at])
	}
}

// allFiles leaves out git's own files but for its list of exclusions, and the cache, which has tests of its own.
func (m *model) allFiles() []string {
	return slices.DeleteFunc(filesIn(m.root, m.user.dir), func(file string) bool {
		isGits := strings.Contains(file, "/.git/") && !strings.Contains(file, "/.git/info/")
		return isGits || strings.HasPrefix(file, m.user.cache)
	})
}

// snapshot tells even a file that was written again with the same content. A record may gain a stamp that
// saves hashing, so records are left out.
func (m *model) snapshot() map[string]string {
	files := map[string]string{}
	for _, file := range m.allFiles() {
		if filepath.Dir(file) != m.dataDir()+"/markets" {
			info := must.Get(os.Lstat(file))
			files[file] = fmt.Sprint(info.Size(), info.Mode(), info.ModTime())
		}
	}
	return files
}

func (m *model) wantSame(problem string, got, want map[string]string) {
	m.t.Helper()
	for _, file := range slices.Concat(sortedKeys(got), sortedKeys(want)) {
		if got[file] != want[file] {
			m.t.Fatalf("%s: %s\n got %q\nwant %q", problem, file, got[file], want[file])
		}
	}
}
