package plan_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/plan"
)

type files = map[string]string

// folder is a plugin with those files, under a home with no settings of git's. A content of "-> TARGET" makes a link.
func folder(t *testing.T, content files) string {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	all := files{"plugin.json": testplugin.Manifest("tool", "1.0.0")}
	maps.Copy(all, content)
	dir := testplugin.Dir(t, all)
	for name, text := range content {
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			if err := errors.Join(os.Remove(filepath.Join(dir, name)), os.Symlink(target, filepath.Join(dir, name))); err != nil {
				t.Fatal(err)
			}
		}
	}
	return dir
}

func shipped(dir string, opts plan.Options) string {
	p, err := plan.Build(dir, opts)
	if err != nil {
		return "error: " + err.Error()
	}
	return strings.Join(p.Targets(), " ")
}

const key = "-----BEGIN PRIVATE KEY-----\n" + "MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQgAAAAAAAAAAAAAAAAAAAA\n" + "-----END PRIVATE KEY-----\n"

func TestWhatShips(t *testing.T) {
	include := func(patterns ...string) plan.Options { return plan.Options{Include: patterns} }
	for name, c := range map[string]struct {
		content files
		opts    plan.Options
		want    string
	}{
		"all but litter":             {files{"a": "", ".DS_Store": "", "a~": "", ".git/config": "", "b/__pycache__/c.pyc": ""}, plan.Options{}, "a plugin.json"},
		"ignore files add up":        {files{".gitignore": "a\n!b", ".plugshipignore": "\ufeffb\r\n!a\r\n.*", "a": "", "b": ""}, plan.Options{}, "plugin.json"},
		"old Mac line ends":          {files{".plugshipignore": "a\r.*\r", "a": ""}, plan.Options{}, "plugin.json"},
		"what is local to a machine": {files{".claude/settings.local.json": "", "out/oci-layout": "", "out/index.json": `{"dev.plugship.layout"`}, plan.Options{}, "plugin.json"},
		"a local database":           {files{".mcp.json": `{"db": {"command": "x", "args": ["postgresql://postgres:postgres@localhost/dev"]}}`}, plan.Options{}, ".mcp.json plugin.json"},
		"include adds":               {files{".gitignore": "dist/\n.*", "dist/a": "", ".git/x": ""}, include("dist/**", "**/a"), "dist/a plugin.json"},
		"minimal":                    {files{"skills/a/x": "", "b": "", "bin/c": ""}, plan.Options{Minimal: true, Include: []string{"bin"}}, "bin/c plugin.json skills/a/x"},
		"a Python project":           {files{"pyproject.toml": "[tool.agent-plugins]\nroot = '.'\ninclude = ['b']", "a": "", "b": ""}, plan.Options{}, "b plugin.json"},
		"links inside":               {files{"lib/a": "", "b": "-> lib/a", "c": "-> lib"}, plan.Options{}, "b c/a lib/a plugin.json"},
		"a link to an ignored":       {files{".plugshipignore": "secret\n.*", "secret": "", "b": "-> secret"}, plan.Options{}, "plugin.json"},
		"an allowed secret":          {files{"test.pem": key}, plan.Options{AllowSecrets: []string{"test.pem"}}, "plugin.json test.pem"},
		"no secrets": {files{".env.example": "KEY=abcdefgh1234", ".npmrc": "_authToken=${NPM_TOKEN}", "doc.md": "-----BEGIN PRIVATE KEY-----\n...\n-----END PRIVATE KEY-----"},
			plan.Options{}, ".env.example .npmrc doc.md plugin.json"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := shipped(folder(t, c.content), c.opts); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestWhatIsRefused(t *testing.T) {
	for _, c := range []struct {
		content files
		opts    plan.Options
		says    string
	}{
		{files{"a": "-> /etc"}, plan.Options{}, "outside the plugin"},
		{files{"a": "-> gone"}, plan.Options{}, "leads nowhere"},
		{files{"a/b": "-> .."}, plan.Options{}, "a folder that holds it"},
		{files{".env-local": "A=1"}, plan.Options{}, "--allow-secret .env-local"},
		{files{"a.txt": key}, plan.Options{}, "a private key"},
		{files{".npmrc": "//r/:_authToken=abc123"}, plan.Options{}, "a password or a token"},
		{files{"mcp.json": `{"mcpServers": {"a": {"headers": {"Authorization": "Bearer f3a9c1d27b5e48a6"}}}}`}, plan.Options{}, "credential in Authorization"},
		{files{".mcp.json": `{"db": {"args": ["postgresql://admin:Hunter2Secret9@db.internal/prod"]}}`}, plan.Options{}, "credential in a URL"},
		{files{".envrc": "export KEY=ghp_" + strings.Repeat("a1", 18)}, plan.Options{}, "holds a GitHub token"},
		{files{"aux.md": ""}, plan.Options{}, "Windows reserves"},
		{files{"a:b": ""}, plan.Options{}, "Windows forbids"},
		{files{"a.": ""}, plan.Options{}, "Windows drops"},
		{files{".wh.a": ""}, plan.Options{}, "marks a deletion"},
		{files{}, plan.Options{Include: []string{"../x"}}, "leaves the plugin's root"},
		{files{".git/x": ""}, plan.Options{Include: []string{".git/**"}}, "matches nothing"},
		{files{"a": "", "b": ""}, plan.Options{Limits: plan.Limits{MaxFiles: 2}}, "--max-files"},
		{files{}, plan.Options{Limits: plan.Limits{MaxSize: 2}}, "--max-size"},
		{files{}, plan.Options{Strict: true}, "no skills"},
		{files{"pyproject.toml": "[tool.agent-plugins]\nroot = "}, plan.Options{}, "pyproject.toml:2"},
	} {
		t.Run(c.says, func(t *testing.T) {
			if got := shipped(folder(t, c.content), c.opts); !strings.HasPrefix(got, "error: ") || !strings.Contains(got, c.says) {
				t.Errorf("got %q", got)
			}
		})
	}
}

func git(dir string, args ...string) string {
	return string(must.Get(exec.Command("git", append([]string{"-C", dir}, args...)...).Output()))
}

func TestGitsRulesFromOutsideTheRoot(t *testing.T) {
	content := files{".gitignore": "dist/\nparent.txt", "dist/tool/plugin.json": testplugin.Manifest("tool", "")}
	for _, name := range []string{"parent.txt", "excluded.txt", "global.txt", "kept.txt"} {
		content["dist/tool/"+name] = ""
	}
	dir := folder(t, content)
	git(dir, "init", "-q")
	if err := errors.Join(testplugin.WriteFiles(dir, files{".git/info/exclude": "excluded.txt"}), testplugin.WriteFiles(os.Getenv("HOME"), files{".config/git/ignore": "global.txt"})); err != nil {
		t.Fatal(err)
	} else if got := shipped(filepath.Join(dir, "dist/tool"), plan.Options{}); got != "kept.txt plugin.json" {
		t.Errorf("got %q", got)
	}
}

func TestIgnoreRulesAgreeWithGit(t *testing.T) {
	content := files{}
	for _, parent := range []string{"", "a/", "b/", "a/a/", "a/b/", "b/ab/a/"} {
		for _, name := range []string{"x", "y.log", "xa", "{x}"} {
			content[parent+name] = ""
		}
	}
	dir := folder(t, content)
	git(dir, "init", "-q")
	outsideGit := folder(t, content)
	part := rapid.SampledFrom([]string{"a", "b", "x", "*", "**", "*.log", "x?", "[a-b]", "[!x]", "a*", "{x}"})
	line := rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"", "", "!", "/", "!/"}).Draw(t, "start") + strings.Join(rapid.SliceOfN(part, 1, 3).Draw(t, "parts"), "/") +
			rapid.SampledFrom([]string{"", "", "/", " "}).Draw(t, "end")
	})
	rapid.Check(t, func(t *rapid.T) {
		rules := func(label string) string { return strings.Join(rapid.SliceOfN(line, 0, 4).Draw(t, label), "\n") }
		written := files{".gitignore": rules("top") + "\n!/plugin.json", "a/.gitignore": rules("inner")}
		if err := errors.Join(testplugin.WriteFiles(dir, written), testplugin.WriteFiles(outsideGit, written)); err != nil {
			t.Fatal(err)
		}
		want := slices.Sorted(slices.Values(strings.Fields(git(dir, "ls-files", "--others", "--exclude-standard"))))
		for _, dir := range []string{dir, outsideGit} {
			if got := shipped(dir, plan.Options{}); got != strings.Join(want, " ") {
				t.Fatalf("got  %s\nwant %s", got, strings.Join(want, " "))
			}
		}
	})
}

func ExampleBuild() {
	p, err := plan.Build("../docs/examples/reviewer", plan.Options{})
	fmt.Println(p.Targets(), err)
	// Output: [plugin.json skills/triage/SKILL.md] <nil>
}
