package e2e

import (
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/internal/testregistry"
	"github.com/plugship/plugship/ref"
)

func TestImportFollowsHistory(t *testing.T) {
	t.Parallel()
	c, member := newCurator(t), newUser(t)
	repo := c.prefix + "/notes"
	lock := func() string { return string(must.Get(os.ReadFile(filepath.Join(member.dir, "plugship.lock")))) }
	var digests []string
	var commit string
	for i := range 25 {
		// Odd commits leave the plugin alone, and two go back to earlier files.
		files, want := tree{"README.md": fmt.Sprint(i)}, plugship.Unchanged
		if i%2 == 0 {
			text := fmt.Sprint("Text ", i)
			if earlier, reverts := map[int]string{12: "Text 2", 24: "Text 0"}[i]; reverts {
				text = earlier
			}
			files, want = pluginAt("plugins/notes/", "notes", "1.2.0", text), plugship.Published
		}
		commit = c.commit("up", files)
		all, _ := c.imports(0, c.url+"/up")
		got, version := all["notes"], ref.Revised("1.2.0", i/2+1)
		if got.Status != want || got.Version != version || got.Revision != commit {
			t.Fatalf("commit %d: want %s %s, got %+v", i, version, want, got)
		}
		if want == plugship.Unchanged {
			continue
		}
		digests = append(digests, got.Digest.String())
		if i == 0 {
			wantIn(t, c.do("pack", "up/plugins/notes", "--json"), digests[0])
			member.do("add", repo+"@^1", c.trust)
		}
		wantExit(t, member.try("update"), 0)
		wantIn(t, lock(), version, digests[i/2])
	}
	colleague := newUser(t)
	colleague.dir = member.dir
	wantExit(t, colleague.try("sync", "--locked"), 0)
	wantIn(t, colleague.try("locate", "notes", "--json").stdout, "1.2.0+13")
	wantExit(t, member.try("outdated"), 0)

	for _, reference := range []string{repo, repo + "@^1"} {
		wantExit(t, member.try("pull", reference, c.trust, "--json"), 0, digests[12], "1.2.0+13")
	}
	for _, exact := range []string{"@1.2.0+2", ":1.2.0_2"} {
		wantExit(t, member.try("pull", repo+exact, c.trust, "--json"), 0, digests[1], "1.2.0+2")
	}
	wantExit(t, c.try("inspect", repo+":1.2.0_13", c.trust), 0, c.url+"/up", commit[:12], "plugins/notes")
	wantExit(t, c.try("diff", repo+":1.2.0_13", "./up/plugins/notes", c.trust), 0, "they do not differ")

	// A mirror that lacks the newest tag, and one that puts an older revision under it.
	check(t, testregistry.Plant(repo+":1.2.0_9", c.prefix+"/stale/vendor/notes:1.2.0_9"))
	wantExit(t, member.try("pull", repo+"@^1", c.trust, "--mirror", c.prefix+"/stale"), 3, "1.2.0+9, which is older than 1.2.0+13")
	check(t, testregistry.Plant(repo+":1.2.0_9", c.prefix+"/moved/vendor/notes:1.2.0_13"))
	wantExit(t, newUser(t).try("pull", repo+"@^1", c.trust, "--mirror", c.prefix+"/moved"), 3, "1.2.0+9")

	otherSign, otherTrust := keys(t)
	wantExit(t, c.try("sign", repo+":1.2.0_3", otherSign), 0)
	wantExit(t, newUser(t).try("pull", repo+"@1.2.0+3", otherTrust, "--json"), 0, digests[2], "1.2.0+3")
	wantExit(t, c.try("mirror", repo, "--all-versions", "--to", c.prefix+"/all"), 0, "1.2.0_2", "1.2.0_7", "1.2.0_13")
	wantExit(t, newUser(t).try("pull", repo+"@^1", c.trust, "--mirror", c.prefix+"/all", "--json"), 0, "1.2.0+13")
}

func TestImportTakesTheCommitAlone(t *testing.T) {
	t.Parallel()
	c := newCurator(t)
	c.commit("up", pluginAt("", "notes", "", "One"))
	first, _ := c.imports(0, "up")
	c.write("up", tree{"skills/help/SKILL.md": "uncommitted", "new.md": "x", ".gitignore": "skills\n", ".plugshipignore": "skills\n"})
	again, _ := c.imports(0, "up")
	if first["notes"].Version != "0.0.0" || again["notes"].Status != plugship.Unchanged {
		t.Fatalf("%+v, then %+v", first, again)
	}
	c.commit("up", pluginAt("", "notes", "", "Two"))
	next, _ := c.imports(0, "up")
	wantIn(t, next["notes"].Version, "0.0.0+2")
	if root := c.do("pull", c.prefix+"/notes", c.trust); !exists(filepath.Join(root, "skills/help/SKILL.md")) {
		t.Error("a committed ignore rule has left a committed file out")
	}
	check(t, testregistry.Plant(c.prefix+"/notes:0.0.0", c.prefix+"/moved/vendor/notes:0.0.0_2"))
	wantExit(t, newUser(t).try("pull", c.prefix+"/notes@0.0.0+2", c.trust, "--mirror", c.prefix+"/moved"), 3)
	check(t, testregistry.Plant(c.prefix+"/notes:0.0.0", c.prefix+"/stale/vendor/notes:0.0.0"))
	wantExit(t, c.try("pull", c.prefix+"/notes", c.trust, "--mirror", c.prefix+"/stale"), 3, "older")
}

func TestImportFollowsRemoteEntries(t *testing.T) {
	t.Parallel()
	c := newCurator(t)
	whole := c.commit("whole", pluginAt("", "whole", "1.0.0", "Pinned"))
	c.commit("whole", pluginAt("", "whole", "2.0.0", "Later"))
	old := c.commit("mono", pluginAt("p/a/", "a", "1.0.0", "A"))
	c.commit("mono", pluginAt("p/a/", "a", "2.0.0", "A"))
	recent := c.commit("mono", pluginAt("p/b/", "b", "1.0.0", "B"))
	hub := c.commit("acme/hub", pluginAt("", "hub", "1.0.0", "Hub"))
	entries := []string{
		entryOf("whole", `{"source":"url","url":"%s/whole.git","sha":%q}`, c.url, whole),
		entryOf("a", `{"source":"git-subdir","url":"%s/mono","path":"p/a","sha":%q}`, c.url, old),
		entryOf("b", `{"source":"git-subdir","url":"%s/mono.git","path":"./p/b/","sha":%q}`, c.url, recent),
		entryOf("hub", `{"source":"github","repo":"acme/hub","sha":%q}`, hub),
		entryOf("node", `{"source":"npm","package":"node"}`),
	}
	c.commit("acme/market", marketOf(entries...))
	all, _ := c.imports(0, "acme/market.git")
	for name, commit := range map[string]string{"whole": whole, "a": old, "b": recent, "hub": hub} {
		if got := all[name]; got.Status != plugship.Published || got.Version != "1.0.0" || got.Revision != commit {
			t.Errorf("%s: %+v", name, got)
		}
	}
	wantIn(t, fmt.Sprint(all["node"].Status, " ", all["node"].Reason), "skipped", "npm")
	if packs := c.takePacks(); packs != "map[acme/hub:1 acme/market:1 mono:1 whole:1]" {
		t.Errorf("fetched %s", packs)
	}
	c.writes.Store(0)
	c.imports(0, "acme/market.git")
	if packs := c.takePacks(); packs != "map[]" || c.writes.Load() != 0 {
		t.Errorf("a second run fetched %s and made %d writes", packs, c.writes.Load())
	}

	c.commit("acme/market", marketOf(append(entries[:1],
		entryOf("dead", `{"source":"url","url":"%s/dead"}`, strings.Replace(c.url, "//", "//me:hunter2@", 1)),
		entryOf("a", `{"source":"git-subdir","url":"%s/mono","path":"p/a"}`, c.url))...))
	all, got := c.imports(1, "acme/market.git")
	wantIn(t, got.stderr, "dead: cannot fetch", "pins no commit")
	if all["a"].Version != "2.0.0" || all["a"].Status != plugship.Published || strings.Contains(got.stdout+got.stderr, "hunter2") {
		t.Errorf("%+v", got)
	}
}

func TestImportAsksAboutWhatRuns(t *testing.T) {
	t.Parallel()
	c := newCurator(t)
	server := func(command string) tree {
		return tree{".mcp.json": `{"mcpServers":{"s":{"command":"` + command + `"}}}`}
	}
	c.write("up", server("first-program"))
	c.commit("up", pluginAt("", "notes", "1.0.0", "One"))
	wantExit(t, c.try("import", "up", c.prefix, c.sign), 3, "first-program", "--yes")
	wantExit(t, c.try("import", "up", c.prefix, c.sign, "--dry-run"), 0, "first-program")
	if c.writes.Load() != 0 {
		t.Fatal("something was written before anyone agreed")
	}
	c.imports(0, "up", "--yes")
	c.commit("up", pluginAt("", "notes", "1.0.0", "Two"))
	c.imports(0, "up")

	// Whoever else can write there cannot make a change look reviewed.
	c.commit("up", server("second-program"))
	otherSign, _ := keys(t)
	c.do("import", "up", c.prefix, otherSign, "--yes")
	wantExit(t, c.try("import", "up", c.prefix, c.sign), 3, "second-program")
	c.commit("up", pluginAt("", "notes", "1.0.0", "Three"))
	wantExit(t, c.try("import", "up", c.prefix, c.sign), 3, "second-program")
	c.imports(0, "up", "--yes")
	wantExit(t, c.try("pull", c.prefix+"/notes", c.trust, "--json"), 0, "1.0.0+4")
}

func TestImportRefusesBadEntries(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs links and touch")
	}
	t.Parallel()
	c := newCurator(t)
	marker, outside := filepath.Join(c.dir, "ran"), filepath.Join(c.dir, "outside")
	c.commit("outside", pluginAt("", "outside", "1.0.0", "Private"))
	fine := c.commit("fine", pluginAt("", "fine", "1.0.0", "Fine"))
	c.write("big", tree{"blob": strings.Repeat("x", 200_000)})
	c.commit("big", pluginAt("", "big", "1.0.0", "Big"))
	for range 30 {
		c.write("many", tree{rand.Text(): ""})
	}
	c.commit("many", pluginAt("", "many", "1.0.0", "Many"))
	remote := `{"source":"url","url":%q,"sha":%q}`
	bad := map[string][2]string{
		"up":     {`"../outside"`, "leaves the repository"},
		"link":   {`"./link"`, "no folder of the repository"},
		"leak":   {`"./leak"`, "outside the plugin"},
		"python": {`"./python"`, "pyproject.toml"},
		"file":   {fmt.Sprintf(remote, "file://"+outside, ""), "is not HTTPS"},
		"path":   {fmt.Sprintf(remote, outside, ""), "is not HTTPS"},
		"ext":    {fmt.Sprintf(remote, "ext::touch "+marker, ""), "is not HTTPS"},
		"option": {fmt.Sprintf(remote, "--upload-pack=touch "+marker, ""), "is not HTTPS"},
		"lacks":  {fmt.Sprintf(remote, c.url+"/fine", strings.Repeat("1", 40)), "has no 1111"},
		"short":  {fmt.Sprintf(remote, c.url+"/fine", "abc"), "40 hexadecimal"},
		"big":    {fmt.Sprintf(remote, c.url+"/big", ""), "/big holds more than 100 KiB, the limit; --max-size"},
		"many":   {fmt.Sprintf(remote, c.url+"/many", ""), "/many holds more than 20 files, the limit; --max-files"},
		"twice":  {`"./good"`, "2 entries have that name"},
	}
	entries := []string{entryOf("good", `"./good"`), entryOf("Twice", `"./good"`), entryOf("fine", remote, c.url+"/fine", fine)}
	for name, entry := range bad {
		entries = append(entries, entryOf(name, "%s", entry[0]))
	}
	files := marketOf(entries...)
	maps.Copy(files, pluginAt("good/", "good", "1.0.0", "Good"))
	maps.Copy(files, pluginAt("leak/", "leak", "1.0.0", "Leak"))
	files[".gitattributes"] = "*.md filter=mine\n"
	files["python/pyproject.toml"] = "[project]\nname = 'python'\nversion = '1.0.0'\n[tool.agent-plugins]\nroot = '" + outside + "'\n"
	c.write("up", files)
	check(t, os.Symlink(outside, filepath.Join(c.dir, "up/link")))
	check(t, os.Symlink(outside+"/skills/help/SKILL.md", filepath.Join(c.dir, "up/leak/leak.md")))
	c.commit("up", nil)
	c.git("config", "--global", "filter.mine.smudge", "touch "+marker+"; cat")
	c.git("config", "--global", "filter.mine.clean", "touch "+marker+"; cat")

	all, got := c.imports(1, c.url+"/up", "--max-size=100KiB", "--max-files=20")
	for name, entry := range bad {
		wantIn(t, all[name].Error, entry[1])
		wantIn(t, got.stderr, name+": ")
	}
	if all["good"].Status != plugship.Published || all["fine"].Status != plugship.Published || exists(marker) {
		t.Errorf("ran: %t, %+v", exists(marker), got)
	}
	c.commit("up", tree{".claude-plugin/marketplace.json": "{\n<html>"})
	wantExit(t, c.try("import", "up", c.prefix), 1, "marketplace.json: line 2 is not JSON")
}

func TestEntriesThatDefinePlugins(t *testing.T) {
	t.Parallel()
	c := newCurator(t)
	files := marketOf(
		`{"name":"lsp","source":"./lsp","version":"1.0.0","strict":false,"lspServers":{"go":{"command":"gopls","extensionToLanguage":{".go":"go"}}}}`,
		`{"name":"docs","source":"./","version":"1.0.0","strict":false,"skills":["./skills/pdf"]}`,
		`{"name":"art","source":"./","version":"1.0.0","strict":false,"skills":["./skills/paint"]}`)
	const file = ".claude-plugin/marketplace.json"
	files[file] = "\ufeff" + strings.ReplaceAll(files[file], "\n", "\r\n")
	maps.Copy(files, tree{"lsp/README.md": "Go", "skills/pdf/SKILL.md": testplugin.Skill("pdf", "A"), "skills/paint/SKILL.md": testplugin.Skill("paint", "B")})
	c.commit("up", files)
	all, got := c.imports(0, "up", "--yes")
	wantIn(t, got.stdout, "gopls")
	root := c.do("pull", c.prefix+"/docs", c.trust)
	if !exists(root+"/skills/pdf/SKILL.md") || exists(root+"/skills/paint") {
		t.Error("docs does not have just the skill that it names")
	}
	wantExit(t, c.try("push", "--all", "up", c.prefix+"/pushed", c.sign, "--json"), 0,
		all["lsp"].Digest.String(), all["docs"].Digest.String(), all["art"].Digest.String())
	wantExit(t, c.try("push", "up", c.prefix+"/top:1.0.0", c.sign), 1, "is a marketplace", "--all")
	wantExit(t, c.try("validate", "--all", "up"), 0, "lsp in", "docs in up is valid", "art in up is valid")
	wantExit(t, c.try("list", "up"), 0, "lsp", "docs", "art")

	c.write("self", marketOf(entryOf("self", `"./"`)))
	c.commit("self", pluginAt("", "self", "1.0.0", "Self"))
	all, _ = c.imports(0, "self")
	wantExit(t, c.try("push", "self", c.prefix+"/pushed/self", c.sign, "--json"), 0, all["self"].Digest.String())

	c.do("import", "up", "oci:vendor", "--yes")
	c.do("add", "oci:vendor//art", "--allow-unsigned", "--client", "skills")
	if found, _ := filepath.Glob(c.dir + "/.agents/skills/*/SKILL.md"); len(found) != 1 || !strings.Contains(found[0], "paint") {
		t.Errorf("deployed %v", found)
	}
}

func TestImportOfAwkwardRepositories(t *testing.T) {
	t.Parallel()
	c := newCurator(t)
	first := c.commit("up", pluginAt("", "notes", "1.0.0", "One"))
	c.git("-C", "up", "tag", "-am", "First", "v1")
	c.git("-C", "up", "branch", "stable")
	c.commit("up", pluginAt("", "notes", "1.1", "Two"))
	for _, name := range []string{"v1", "stable", first, strings.ToUpper(first)} {
		all, _ := c.imports(0, c.url+"/up", "--ref", name)
		wantIn(t, all["notes"].Revision, first)
	}
	wantExit(t, c.try("import", c.url+"/up", c.prefix, "--ref", "absent"), 1, "has no absent")
	wantExit(t, c.try("import", c.url+"/up", c.prefix, "--plugin", "absent"), 4, "absent")
	wantExit(t, c.try("import", c.url+"/up", c.prefix, "--ref", first, "--offline", "--dry-run"), 1, "offline")

	// A short version, and one with a build suffix, have revisions too.
	for version, want := range map[string]string{"1.1": "1.1.0+2", "v1.2.0": "1.2.0+2", "1.3.0+linux": "1.3.0+linux.2", "1.4.0-rc.1": "1.4.0-rc.1+2"} {
		for _, text := range []string{"Three", "Four"} {
			c.commit("up", pluginAt("", "notes", version, text))
			c.imports(0, "up")
		}
		wantExit(t, newUser(t).try("pull", c.prefix+"/notes@"+want, c.trust, "--json"), 0, `"version": "`+want)
	}

	// Only the entry has a version, and it moves while the files stay.
	for _, version := range []string{"1.0.0", "1.1.0"} {
		c.write("listed", marketOf(`{"name":"plain","source":"./plain","version":"`+version+`"}`))
		c.commit("listed", pluginAt("plain/", "plain", "", "Plain"))
		c.imports(0, "listed")
		wantExit(t, c.try("pull", c.prefix+"/plain", c.trust, "--json"), 0, `"version": "`+version)
	}

	// An entry may go by another name than its manifest.
	c.write("renamed", marketOf(entryOf("outer", `"./inner"`)))
	c.commit("renamed", pluginAt("inner/", "inner", "1.0.0", "Inner"))
	c.imports(0, "renamed")
	wantExit(t, c.try("pull", c.prefix+"/outer", c.trust), 0)

	// A token in the address is neither shown nor signed.
	c.commit("private", pluginAt("", "private", "1.0.0", "Private"))
	withToken := strings.Replace(c.url, "//", "//hunter2@", 1)
	_, got := c.imports(0, withToken+"/private")
	_, failed := c.imports(1, withToken+"/private", "--ref", "absent")
	if all := fmt.Sprint(got, failed, c.do("inspect", c.prefix+"/private", c.trust, "--json")); strings.Contains(all, "hunter2") {
		t.Error(all)
	}

	// A submodule has no files in the commit, so its entry must not become an empty plugin.
	c.commit("outer/sub", pluginAt("", "sub", "1.0.0", "Sub"))
	c.commit("outer", marketOf(entryOf("sub", `"./sub"`)))
	wantExit(t, c.try("import", "outer", c.prefix, c.sign), 1, "sub: ", "submodule")
}
