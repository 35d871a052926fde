package plugin_test

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/text/encoding/unicode"

	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/plugin"
)

func TestLayouts(t *testing.T) {
	skill := testplugin.Skill("lone", "")
	for want, content := range map[string]files{
		"agent-plugins a 1":  {"plugin.json": manifest(`"name": "a", "version": "1"`), ".agentix-plugin/plugin.json": `{"name": "b"}`},
		"agentix b 0.1.0":    {".agentix-plugin/plugin.json": `{"name": "b", "author": "me"}`, ".claude-plugin/plugin.json": `{"name": "c"}`},
		"client c 1.10":      {".claude-plugin/plugin.json": `{"name": "c", "version": 1.10, "unknown": true}`},
		"client d ":          {".codex-plugin/plugin.json": `{"name": "d"}`},
		"client e ":          {"plugin.json": `{"name": "e"}`},
		"skills lone ":       {"SKILL.md": skill},
		"skills  ":           {"skills/lone/SKILL.md": skill},
		"agent-plugins bom ": {"plugin.json": "\ufeff" + manifest(`"name": "bom"`)},
		"agent-plugins u16 ": {"plugin.json": must.Get(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(manifest(`"name": "u16"`)))},
	} {
		m := must.Get(must.Get(plugin.Open(testplugin.Dir(t, content))).Manifest())
		if got := fmt.Sprint(m.Layout, " ", m.Name, " ", m.Version); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	_, err := plugin.Open(t.TempDir())
	wantError(t, err, plugin.ErrNotFound, "is not a plugin")
}

// counting counts the files that are opened.
type counting struct {
	fstest.MapFS
	opened map[string]int
}

func (c counting) Open(name string) (fs.File, error) {
	c.opened[name]++
	return c.MapFS.Open(name)
}

func TestSkillsAreReadOnFirstUse(t *testing.T) {
	fsys := counting{fstest.MapFS{
		"plugin.json":            {Data: []byte(manifest(`"name": "a"`))},
		"skills/a/SKILL.md":      {Data: []byte("\ufeff---\r\nname: a\r\n---\r\nBody\r\n")},
		"skills/a/docs/deep.txt": {},
		"skills/b/SKILL.md":      {Data: []byte("no frontmatter")},
	}, map[string]int{}}
	p := plugin.New(fsys, "/root")
	skill := must.Get(p.Skill("a"))
	if tree := must.Get(skill.Tree(plugin.TreeOptions{MaxDepth: 1})); strings.Contains(tree, "deep.txt") || !strings.Contains(tree, "docs/") || fsys.opened["skills/a/SKILL.md"] > 0 {
		t.Errorf("got %s after opening %v", tree, fsys.opened)
	}
	must.Get(skill.Document())
	if doc := must.Get(skill.Document()); strings.TrimSpace(doc.Frontmatter) != "name: a" || doc.Body != "Body\r\n" || fsys.opened["skills/a/SKILL.md"] != 1 {
		t.Errorf("got %q after opening %v", *doc, fsys.opened)
	}
	_, err := p.Skill("A")
	wantError(t, err, plugin.ErrNotFound, "a, b")
	_, err = must.Get(p.Skill("b")).Document()
	wantError(t, err, plugin.ErrInvalid, "skills/b/SKILL.md")
	for _, name := range []string{"../b/SKILL.md", "docs", "absent"} {
		if path, err := skill.File(name); err == nil {
			t.Errorf("%s gave %s", name, path)
		}
	}
}

func TestFindings(t *testing.T) {
	skill := func(text string) files { return files{"skills/a/SKILL.md": text} }
	claude := func(name, text string) files {
		return files{".claude-plugin/plugin.json": `{"name": "a"}`, name: text, "run.sh": "#!/bin/sh\r\n", "plain.sh": "echo"}
	}
	hook := func(command string) files {
		return claude("hooks/hooks.json", `{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "`+command+`"}]}]}}`)
	}
	for _, c := range []struct {
		content files
		level   plugin.Level
		says    string
	}{
		{skill("---\nname: a\ndescription: a: b\n---\n"), plugin.Warning, "SKILL.md:3"},
		{skill("---\nname: a\ndescription: a: b\n---\n"), plugin.Warning, "Copilot drops"},
		{skill("\ufeff" + testplugin.Skill("a", "")), plugin.Warning, "Codex drops"},
		{skill(testplugin.Skill("b", "")), plugin.Warning, "differs from its folder"},
		{files{}, plugin.Warning, "no skills"},
		{files{"plugin.json": manifest(`"name": "a", "version": "1"`), ".claude-plugin/plugin.json": `{"name": "a", "version": "2"}`}, plugin.Warning, "version"},
		{files{"mcp.json": servers(`"a": {"type": "stdio", "command": "./gone"}`)}, plugin.Error, "gone"},
		{hook("bash ${CLAUDE_PLUGIN_ROOT}/gone.sh"), plugin.Error, "gone.sh"},
		{hook("${CLAUDE_PLUGIN_ROOT}/plain.sh"), plugin.Warning, "executable"},
		{hook("${CLAUDE_PLUGIN_ROOT}/run.sh"), plugin.Warning, "CRLF"},
		{files{".agentix-plugin/plugin.json": `{"name": "a"}`, ".agentix-plugin/hooks/h.py": ""}, plugin.Warning, "register"},
		{files{".agentix-plugin/plugin.json": `{"name": "a"}`, ".agentix-plugin/hooks/h.py": ""}, plugin.Warning, "file_hashes"},
	} {
		findings := must.Get(open(t, c.content).Validate())
		if !slices.ContainsFunc(findings, func(f plugin.Finding) bool {
			return f.Level == c.level && f.Fix != "" && strings.Contains(f.String(), c.says)
		}) {
			t.Errorf("got %v, want a finding of level %s with %q", findings, c.level, c.says)
		}
	}
}

func TestSkillFindingsListTheirClients(t *testing.T) {
	frontmatter := func(fields string) string { return "---\n" + fields + "\n---\n" }
	const valid = "name: a\ndescription: d"
	long := strings.Repeat("x", 1025)
	for name, c := range map[string]struct {
		source string
		want   []string
	}{
		"byte-order mark":           {"\ufeff" + frontmatter(valid), []string{"codex"}},
		"no frontmatter":            {"text", []string{"codex", "copilot"}},
		"invalid YAML":              {frontmatter(valid + ": e"), []string{"copilot"}},
		"long description":          {frontmatter(valid + long), []string{"copilot"}},
		"no description":            {frontmatter("name: a"), []string{"codex"}},
		"long compatibility":        {frontmatter(valid + "\ncompatibility: " + long), nil},
		"a skill named as a client": {frontmatter("name: claude\ndescription: d"), nil},
	} {
		t.Run(name, func(t *testing.T) {
			p := open(t, files{"skills/a/SKILL.md": c.source})
			issues := must.Get(p.Skill("a")).Issues()
			if len(issues) != 1 {
				t.Fatalf("got %v, want one finding", issues)
			}
			if got := issues[0].Clients; !slices.Equal(got, c.want) {
				t.Errorf("got clients %q, want %q", got, c.want)
			}
			encoded := string(must.Get(json.Marshal(issues[0])))
			if strings.Contains(encoded, `"Clients"`) {
				t.Errorf("the clients are in the JSON: %s", encoded)
			}
		})
	}
}

func TestAgentix(t *testing.T) {
	const hook, dir = "def register(hooks): pass\n", ".agentix-plugin/"
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte(hook)))
	with := func(members string) *plugin.Plugin {
		return open(t, files{
			dir + "plugin.json": "{\r\n\t\"name\": \"a\",\r\n\t" + members + "\r\n}", dir + "hooks/one.py": hook, dir + "hooks/two.py": hook, dir + "commands/c.md": "", dir + "agents/g.md": "",
			dir + "skills/s/SKILL.md": testplugin.Skill("s", ""), dir + ".mcp.json": `{"mcpServers": {"m": {"command": "x"}, "n": {"command": "x"}}}`,
		})
	}
	for members, want := range (files{
		`"author": {"name": "me"}`: "agent:g command:c hook:one hook:two mcp-server:m mcp-server:n skill:s",
		`"hooks": ["two.py"], "skills": false, "commands": [], "agents": true, "mcp_servers": ["n"]`: "agent:g hook:two mcp-server:n",
	}) {
		if got := components(with(members)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for _, key := range []string{"hooks/one.py", dir + "hooks/one.py"} {
		p := with(fmt.Sprintf(`"file_hashes": {%q: %q}`, key, strings.ToUpper(sum)))
		must.Get(plugin.Load(p.Root, plugin.LoadOptions{}))
		if err := os.WriteFile(p.Path(dir+"hooks/one.py"), []byte("changed"), 0o644); err != nil {
			t.Fatal(err)
		}
		_, err := plugin.Load(p.Root, plugin.LoadOptions{Trusted: []string{p.Root[:len(p.Root)-1]}})
		if mismatch, ok := errors.AsType[*plugin.IntegrityError](err); !ok || !errors.Is(err, plugin.ErrTampered) || errors.Is(err, plugin.ErrInvalid) || !strings.Contains(err.Error(), mismatch.Got) {
			t.Errorf("got %v", err)
		}
		must.Get(plugin.Load(p.Root, plugin.LoadOptions{Trusted: []string{p.Root}}))
	}

	p := with(`"zebra": 1.50`)
	must.Get(p.WriteHashes())
	written := string(must.Get(os.ReadFile(p.Path(dir + "plugin.json"))))
	if !strings.HasPrefix(written, "{\r\n\t\"name\": \"a\",\r\n\t\"zebra\": 1.50") || strings.Count(written, sum) != 2 || strings.Count(written, "\n") != strings.Count(written, "\r\n") {
		t.Errorf("got %q", written)
	}
}

// FuzzDocuments puts the same bytes in every document that is parsed.
func FuzzDocuments(f *testing.F) {
	for _, seed := range []string{manifest(`"name": "a"`), servers(`"a": {"type": "stdio", "command": "./x", "cwd": "./"}`), testplugin.Skill("a", ""),
		`{"name": "a", "hooks": {"Stop": [{"hooks": [{"command": "sh './a b' \"c"}]}]}, "skills": ["./skills"], "file_hashes": {"a": "b"}}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, primary := range [][]byte{data, []byte(manifest(`"name": "a"`))} {
			fsys := fstest.MapFS{"plugin.json": {Data: primary}}
			for _, name := range []string{"mcp.json", ".mcp.json", "hooks/hooks.json", "skills/a/SKILL.md", ".claude-plugin/plugin.json", ".agentix-plugin/plugin.json"} {
				fsys[name] = &fstest.MapFile{Data: data}
			}
			p := plugin.New(fsys, "/nonexistent")
			findings := must.Get(p.Validate())
			if _, err := p.Activities(); err != nil && findings.Err(false) == nil {
				t.Errorf("it validates, and fails with %v", err)
			}
			for _, finding := range findings {
				if strings.ContainsAny(finding.String(), "\x1b\n") {
					t.Errorf("got %q", finding)
				}
			}
		}
	})
}
