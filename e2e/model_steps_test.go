//go:build unix

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tailscale/hujson"

	"github.com/plugship/plugship/internal/must"
)

// These are the steps of [TestModel]. One that makes no sense at its site does nothing.

const maxSites = 5

// change runs a command that edits the project, and that only a denial may refuse.
func (m *model) change(s *site, args ...string) {
	codes := []int{0}
	if len(m.denied) > 0 {
		codes = append(codes, 3)
	}
	start := time.Now()
	m.plugship(s, codes, s.arguments(args...)...)
	m.span = time.Since(start)
}

func (m *model) pickEdition() edition { return edition{pick(m, modelPlugins), pick(m, modelVersions)} }

func (m *model) adding(r edition) []string {
	return []string{"add", m.reference(r), "--allow-unsigned", "--allow-downgrade", "--client", allClients}
}

func (m *model) add(s *site) { m.change(s, m.adding(m.pickEdition())...) }

func (m *model) update(s *site) {
	if len(m.locked(s)) > 0 {
		m.change(s, "update", "--latest", "--yes")
	}
}

func (m *model) remove(s *site) {
	if names := sortedKeys(m.locked(s)); len(names) > 0 {
		m.change(s, "remove", pick(m, names))
	}
}

func (m *model) deny(s *site) {
	locked := m.locked(s)
	// After a kill, plugship.toml may be ahead of the lock, which then does not tell what a sync will refuse.
	mayBeAhead := slices.ContainsFunc(m.sites, func(s *site) bool { return s.wasKilled })
	if len(locked) == 0 || len(m.denied) > 0 || mayBeAhead {
		return
	}
	r := locked[pick(m, sortedKeys(locked))]
	m.plugship(s, []int{0}, "trust", "deny", m.reference(r))
	m.denied[r] = true
	// A site that is not settled may have had that release, whatever its lock says now.
	for _, other := range m.sites {
		if !other.isSettled {
			m.forgetWithdrawnServers(other, r.name)
		}
	}
}

func (m *model) undeny(s *site) {
	for r := range m.denied {
		m.plugship(s, []int{0}, "trust", "deny", "--remove", m.reference(r))
		delete(m.denied, r)
		m.unsettleAll()
	}
}

func (m *model) unsettleAll() {
	for _, s := range m.sites {
		s.isSettled = false
	}
}

func (m *model) link(s *site) {
	if !s.isGlobal() {
		name := pick(m, modelPlugins)
		m.plugship(s, []int{0}, "link", filepath.Join(m.working, name))
		s.links[name] = true
	}
}

func (m *model) unlink(s *site) {
	if len(s.links) > 0 {
		name := pick(m, sortedKeys(s.links))
		m.plugship(s, []int{0}, "link", "--remove", name)
		delete(s.links, name)
	}
}

// kill ends a command at some fraction of the time that such a command takes.
func (m *model) kill(s *site) {
	if len(m.locked(s)) == 0 || len(m.denied) > 0 {
		return
	}
	commands := [][]string{{"sync"}, {"update", "--latest", "--yes"}, m.adding(m.pickEdition())}
	args := s.arguments(pick(m, commands)...)
	fraction := m.random.Float64()
	cmd := m.user.command(args...)
	cmd.Dir = cmp.Or(s.dir, cmd.Dir)
	check(m.t, cmd.Start())
	timer := time.AfterFunc(time.Duration(fraction*float64(m.span)), func() { _ = cmd.Process.Kill() })
	_ = cmd.Wait()
	timer.Stop()
	m.logf("%s: plugship %s, with a kill at %.2f: %v", s.name, strings.Join(args, " "), fraction, cmd.ProcessState)
	s.isSettled, s.wasKilled = false, true
	// Claude Code's lock counts for some seconds after its holder has died. This spares the wait.
	for _, held := range must.Get(filepath.Glob(m.inHome(".claude/plugins/*.lock"))) {
		check(m.t, os.Chtimes(held, time.Time{}, time.Now().Add(-time.Minute)))
	}
}

func (m *model) newSite(kind string) *site {
	s := &site{name: m.newName(kind), links: map[string]bool{}}
	s.dir = filepath.Join(m.root, s.name)
	m.sites = append(m.sites, s)
	return s
}

func (m *model) addWorktree(s *site) {
	if s.isGlobal() || len(m.sites) == maxSites {
		return
	}
	m.git(s, "add", "plugship.toml", "plugship.lock")
	m.git(s, "commit", "--quiet", "--allow-empty", "--message", "Lock")
	tree := m.newSite("tree")
	tree.main, tree.wasKilled = cmp.Or(s.main, s), s.wasKilled
	m.git(s, "worktree", "add", "--quiet", "--detach", tree.dir)
	m.logf("%s: git worktree add %s", s.name, tree.name)
}

func (m *model) removeWorktree(*site) {
	at := slices.IndexFunc(m.sites, func(s *site) bool { return s.main != nil })
	if at < 0 {
		return
	}
	tree := m.sites[at]
	m.git(tree.main, "worktree", "remove", "--force", tree.dir)
	m.logf("%s: git worktree remove %s", tree.main.name, tree.name)
	m.sites = slices.Delete(m.sites, at, at+1)
	m.switches = slices.DeleteFunc(m.switches, func(off offSwitch) bool { return off.site == tree })
	m.forgetDestroyed()
}

func (m *model) copyCheckout(s *site) {
	if s.isGlobal() || s.main != nil || len(m.sites) == maxSites {
		return
	}
	twin := m.newSite("copy")
	twin.wasKilled = s.wasKilled
	check(m.t, m.user.program("cp", "-a", s.dir, twin.dir).Run())
	m.logf("cp -a %s %s", s.name, twin.name)
	for _, w := range m.writings {
		if name, isCopied := strings.CutPrefix(w.file, s.dir+"/"); isCopied {
			m.writings = append(m.writings, writing{filepath.Join(twin.dir, name), w.text})
		}
	}
	// A server has the same name in every checkout, so it stays off in the copy too.
	for _, off := range m.switches {
		if name, isCopied := strings.CutPrefix(off.file, s.dir+"/"); isCopied && off.member == "alpha-main" {
			off.site, off.file = twin, filepath.Join(twin.dir, name)
			m.switches = append(m.switches, off)
		}
	}
}

// newHome keeps the checkouts and nothing else, as a rebuilt container does.
func (m *model) newHome(*site) {
	m.user = newUser(m.t)
	m.homes = append(m.homes, m.user)
	m.user.env = append(m.user.env, "XDG_CONFIG_HOME="+m.inHome(".config"), "PLUGSHIP_DATA="+m.dataDir())
	check(m.t, os.Mkdir(m.inHome(".claude"), 0o777))
	check(m.t, os.Mkdir(m.inHome(".codex"), 0o777))
	m.logf("take a new home")
	m.denied = map[edition]bool{}
	for _, s := range m.sites {
		s.links = map[string]bool{}
	}
	m.switches = slices.DeleteFunc(m.switches, func(off offSwitch) bool { return off.site.isGlobal() })
	m.unsettleAll()
}

func (m *model) clearFolder(s *site) {
	folders := []string{m.inHome(".claude/plugins"), m.inHome(".codex/plugins")}
	for _, dir := range m.skillFolders(s) {
		folders = append(folders, dir, filepath.Dir(dir))
	}
	for _, t := range m.tables(s) {
		folders = append(folders, filepath.Dir(t.file))
	}
	dir := pick(m, folders)
	check(m.t, os.RemoveAll(dir))
	// Without their folders, these two would count as not installed.
	check(m.t, os.MkdirAll(m.inHome(".claude"), 0o777))
	check(m.t, os.MkdirAll(m.inHome(".codex"), 0o777))
	m.logf("%s: rm -r %s", s.name, dir)
	m.forgetDestroyed()
	s.isSettled = false
	if !strings.HasPrefix(dir, m.root) {
		m.unsettleAll()
	}
}

// A writing is a text that the user has put in a file, and that nothing else has.
type writing struct{ file, text string }

// mine starts every such text, and the name of every file and setting that the user adds.
const mine = "mine-"

func (m *model) write(file, content string) {
	check(m.t, os.MkdirAll(filepath.Dir(file), 0o777))
	check(m.t, os.WriteFile(file, []byte(content), 0o644))
}

func (m *model) wrote(file, text string) {
	m.writings = append(m.writings, writing{file, text})
	m.logf("write %s in %s", text, file)
}

// pickDeployed gives a file with that name that the site has in a client, or nothing.
func (m *model) pickDeployed(s *site, suffix string) string {
	isUnfit := func(file string) bool { return !strings.HasSuffix(file, suffix) || !exists(file) }
	files := slices.DeleteFunc(sortedKeys(m.wantedFiles(s)), isUnfit)
	if len(files) == 0 {
		return ""
	}
	return pick(m, files)
}

func (m *model) editFile(s *site) {
	if file := m.pickDeployed(s, pick(m, []string{"SKILL.md", "only.txt", "run.sh"})); file != "" {
		text := m.newName(mine)
		m.write(file, contentOf(file)+text)
		m.wrote(file, text)
		s.isSettled = false
	}
}

func (m *model) addFile(s *site) {
	if beside := m.pickDeployed(s, pick(m, []string{"SKILL.md", "only.txt"})); beside != "" {
		text := m.newName(mine)
		file := filepath.Join(filepath.Dir(beside), text+".txt")
		m.write(file, text)
		m.wrote(file, text)
	}
}

func (m *model) addHooks(s *site) {
	manifest := m.pickDeployed(s, pick(m, []string{"/plugin.json", "-extension.json"}))
	root := strings.TrimSuffix(filepath.Dir(manifest), "/.claude-plugin")
	file := filepath.Join(root, "hooks/hooks.json")
	if manifest == "" || exists(file) {
		return
	}
	text := m.newName(mine)
	m.write(file, `{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "echo `+text+`"}]}]}}`)
	m.wrote(file, text)
	s.isSettled = false
}

// editSettings adds an entry among plugship's and, where the client allows one, a comment.
func (m *model) editSettings(s *site) {
	t := pick(m, m.tables(s))
	if t.kind == "known" || t.kind == "installed" {
		return
	}
	entry, comment := m.newName(mine), m.newName(mine)
	switch {
	case strings.HasSuffix(t.file, ".toml"):
		m.write(t.file, fmt.Sprintf("# %s\n%s\n[%s.%s]\nenabled = true\n", comment, contentOf(t.file), t.name, entry))
		m.wrote(t.file, comment)
	case t.isStrict():
		m.setJSON(t.file, true, t.name, entry)
	default:
		m.setJSON(t.file, true, t.name, entry)
		m.write(t.file, "// "+comment+"\n"+contentOf(t.file))
		m.wrote(t.file, comment)
	}
	m.wrote(t.file, entry)
	m.usersFiles[strings.TrimPrefix(t.file, s.dir+"/")] = true
}

// editServer adds a field to a server of plugship's, as one does for a token.
func (m *model) editServer(s *site) {
	tables := slices.DeleteFunc(m.tables(s), func(t table) bool { return t.kind != "servers" })
	t := pick(m, tables)
	servers := slices.DeleteFunc(sortedKeys(m.members(t)), isMine)
	if len(servers) > 0 {
		text := m.newName(mine)
		m.setJSON(t.file, text, t.name, pick(m, servers), text)
		m.wrote(t.file, text)
	}
}

// setJSON sets one value, makes the objects above it, and keeps the file's comments.
func (m *model) setJSON(file string, value any, path ...string) {
	document := must.Get(hujson.Parse([]byte(cmp.Or(contentOf(file), "{}"))))
	add := func(pointer string, value []byte) {
		check(m.t, document.Patch(fmt.Appendf(nil, `[{"op": "add", "path": %q, "value": %s}]`, pointer, value)))
	}
	pointer := ""
	for _, name := range slices.DeleteFunc(path, func(name string) bool { return name == "" }) {
		pointer += "/" + name
		if document.Find(pointer) == nil {
			add(pointer, []byte("{}"))
		}
	}
	add(pointer, must.Get(json.Marshal(value)))
	m.write(file, document.String())
}

// An offSwitch is a setting with which the user has turned a plugin off.
type offSwitch struct {
	table
	site           *site
	plugin, member string
}

// turnOff writes what the client's own command would.
func (m *model) turnOff(s *site) {
	wanted := sortedKeys(m.wanted(s))
	if len(wanted) == 0 || !s.isSettled {
		return
	}
	off := offSwitch{site: s, plugin: pick(m, wanted)}
	off.member = off.plugin + "@" + filepath.Base(m.marketDir(s))
	canTurnOff := func(t table) bool {
		isSwitch := t.kind == "switches" || t.kind == "enablement"
		return isSwitch || (t.kind == "servers" && off.plugin == "alpha")
	}
	off.table = pick(m, slices.DeleteFunc(m.tables(s), func(t table) bool { return !canTurnOff(t) }))
	switch {
	case off.kind == "enablement":
		off.member = off.plugin
		m.setJSON(off.file, []string{"!" + m.user.dir + "/*"}, off.member, "overrides")
	case off.kind == "servers" && off.name == "mcp":
		off.member = "alpha-main"
		m.setJSON(off.file, false, off.name, off.member, "enabled")
	case off.kind == "servers":
		off.member = "alpha-main"
		m.setJSON(off.file, true, off.name, off.member, "disabled")
	case strings.HasSuffix(off.file, ".toml"):
		setting := regexp.MustCompile(`(` + off.member + `["']\]\s+enabled = )true`)
		m.write(off.file, setting.ReplaceAllString(contentOf(off.file), "${1}false"))
	case s.main != nil && strings.Contains(off.file, "/.claude/"):
		// In a worktree, Claude Code writes to the settings of the main checkout.
		off.file = filepath.Join(s.main.dir, ".claude/settings.local.json")
		m.usersFiles[".claude/settings.local.json"] = true
		fallthrough
	default:
		m.setJSON(off.file, false, off.name, off.member)
	}
	m.switches = append(m.switches, off)
	m.logf("%s: turn off %s in %s", s.name, off.member, off.file)
}

// forgetDestroyed follows a step in which the user has deleted things of their own.
func (m *model) forgetDestroyed() {
	m.writings = slices.DeleteFunc(m.writings, func(w writing) bool { return !m.isKept(w) })
	m.switches = slices.DeleteFunc(m.switches, func(off offSwitch) bool { return !m.isStillOff(off) })
}

func (m *model) forgetWithdrawnServers(s *site, plugin string) {
	m.switches = slices.DeleteFunc(m.switches, func(off offSwitch) bool {
		return off.site == s && off.plugin == plugin && off.kind == "servers" && !m.isStillOff(off)
	})
}
