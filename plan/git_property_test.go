//go:build unix

package plan_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/plan"
)

// The expected result is git's own: a plain clone, copied out of git with its links followed.
func TestOneCommitShipsAlikeFromEveryCheckout(t *testing.T) {
	gitHome(t)
	paths := []string{"p/x", "p/y.log", "p/a/x", "p/a/b/z.bat", "p/a.b", "shared/x", "shared/a/y.log"}
	content := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a", `\n`, `\n`, `\n`, `b\r\n`, `\rc`, `\000`, `\001`}), 0, 4)
	ignoreLine := rapid.SampledFrom([]string{"x", "*.log", "a/", "*", "!*/", "p/", "!x", "l*", "shared"})
	attributeLine := rapid.SampledFrom([]string{
		"* text=auto", "x text", "*.bat eol=crlf", "*.log -text", "x text=auto eol=crlf", "*.log text eol=lf", "a.b crlf",
	})
	setting := rapid.SampledFrom([]string{
		"core.autocrlf=true", "core.autocrlf=input", "core.eol=crlf", "core.symlinks=false", "core.fileMode=false",
	})
	parent := testplugin.Dir(t, nil)
	rapid.Check(t, func(t *rapid.T) {
		work := must.Get(os.MkdirTemp(parent, ""))
		if err := testplugin.WriteFiles(work, files{"repo/p/plugin.json": testplugin.Manifest("tool", "")}); err != nil {
			t.Fatal(err)
		}
		script := []string{"cd repo", "git init -q"}
		for i, name := range paths {
			script = append(script, fmt.Sprintf("put %s '%s'", name, strings.Join(content.Draw(t, name), "")))
			if rapid.Bool().Draw(t, "executable") {
				script = append(script, "chmod +x "+name)
			}
			if rapid.Bool().Draw(t, "linked") {
				target := rapid.SampledFrom([]string{name, "shared", "p/a"}).Draw(t, "target")
				script = append(script, fmt.Sprintf("ln -s ../%s p/l%d", target, i))
			}
		}
		// The attributes come after the files, so that blobs of every kind lie under each of them.
		lines := func(g *rapid.Generator[string], label string) string {
			return strings.Join(rapid.SliceOfN(g, 0, 3).Draw(t, label), `\n`)
		}
		script = append(script,
			"git add -A",
			fmt.Sprintf("put .gitignore '%s'; put .gitattributes '%s'", lines(ignoreLine, "ignore"), lines(attributeLine, "attributes")),
			"git add -f .gitignore .gitattributes; git commit -qm x",
			"git clone -q . ../plain; cp -RL ../plain/p ../want")
		settings := rapid.SliceOfN(setting, 1, 3).Draw(t, "settings")
		script = append(script, "clone -c "+strings.Join(settings, " -c "), "put .git/info/exclude '"+lines(ignoreLine, "exclude")+"'")
		if strings.Contains(strings.Join(settings, ""), "fileMode") {
			script = append(script, "git config --replace-all core.fileMode false; chmod -R +x p shared")
		}
		if _, err := shell(work, strings.Join(script, "\n")); err != nil {
			t.Fatal(err)
		}
		want := contents(filepath.Join(work, "want"), plan.Options{})
		for _, dir := range []string{"repo", "plain", "copy"} {
			if got := contents(filepath.Join(work, dir, "p"), plan.Options{}); got != want || strings.HasPrefix(got, "error") {
				t.Fatalf("%s gives\n%s\nwant\n%s", dir, got, want)
			}
		}
	})
}
