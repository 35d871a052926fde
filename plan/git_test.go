//go:build unix

package plan_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/plan"
)

// prelude gives each script its words. "put FILE TEXT" takes printf's escapes, and "clone ARG..." makes the
// folder copy. "sub PATH" adds a submodule that has the file s, and "nested PATH" one that has another in it.
const prelude = `
put() { mkdir -p "$(dirname "$1")"; printf "${2-x}" >"$1"; }
commit() { git add -A; git commit -qm x; }
force() { git add -Af; git commit -qm x; }
clone() { git clone -q "$@" "$WORK/repo" "$WORK/copy"; cd "$WORK/copy"; }
upstream() { git init -q "$WORK/up"; (cd "$WORK/up"; put s; put .gitignore s; force); }
sub() { upstream; git submodule -q add "$WORK/up" "$1"; commit; }
nested() { upstream; git init -q "$WORK/mid"; (cd "$WORK/mid"; git submodule -q add ../up in; commit)
	git submodule -q add "$WORK/mid" "$1"; commit; }
conflict() { put "$1" 0; commit; git checkout -qb b; put "$1" 1; commit; git checkout -q -; put "$1" 2; commit
	! git merge b >/dev/null; }
`

// gitHome gives the test a home whose git settings are only what a commit and a local submodule need.
func gitHome(t *testing.T) {
	const config = "[user]\nname = t\nemail = t@example.com\n[protocol \"file\"]\nallow = always\n" +
		"[init]\ntemplateDir =\n[maintenance]\nauto = false\n"
	t.Setenv("HOME", testplugin.Dir(t, files{".gitconfig": config}))
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
}

// checkout runs a script in a new repository that has a plugin in p. It gives p of the folder where the script ends.
func checkout(t *testing.T, script string) string {
	t.Helper()
	gitHome(t)
	work := testplugin.Dir(t, files{"repo/p/plugin.json": testplugin.Manifest("tool", "1.0.0")})
	dir, err := shell(work, "cd repo; git init -q; "+script)
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, "p")
}

func shell(work, script string) (endedIn string, err error) {
	cmd := exec.Command("sh", "-ec", prelude+"{ "+script+"\n} >&2; pwd")
	cmd.Dir = work
	cmd.Env = append(cmd.Environ(), "WORK="+work)
	var complaint strings.Builder
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, &complaint)
	}
	return strings.TrimSpace(string(out)), nil
}

// contents describes what ships besides the manifest: each path, a star if it is executable,
// and its content unless that is "x". The plan's plugin must see the same.
func contents(dir string, opts plan.Options) string {
	p, err := plan.Build(dir, opts)
	if err != nil {
		return "error: " + err.Error()
	}
	var all []string
	for _, f := range p.Files {
		var content strings.Builder
		if _, err := f.WriteTo(&content); err != nil {
			return "error: " + err.Error()
		}
		seen := must.Get(fs.ReadFile(p.Plugin.FS(), f.Target))
		if string(seen) != content.String() || must.Get(fs.Stat(p.Plugin.FS(), f.Target)).Mode() != f.Mode() {
			return "error: the plugin sees another " + f.Target
		}
		entry := f.Target
		if f.Executable {
			entry += "*"
		}
		isRules := strings.HasSuffix(f.Target, "ignore")
		if content.String() != "x" && !isRules {
			entry += "=" + strings.NewReplacer("\r", `\r`, "\n", `\n`, "\x00", `\0`).Replace(content.String())
		}
		if !strings.HasSuffix(f.Target, "plugin.json") {
			all = append(all, entry)
		}
	}
	return strings.Join(all, " ")
}

func ignoring(patterns ...string) plan.Options  { return plan.Options{Ignore: patterns} }
func including(patterns ...string) plan.Options { return plan.Options{Include: patterns} }

type gitCase struct {
	name, script string
	opts         plan.Options
	want         string
}

func checkContents(t *testing.T, cases []gitCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			if got := contents(checkout(t, c.script), c.opts); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestWhichFilesOfACheckoutShip(t *testing.T) {
	minimal := plan.Options{Minimal: true}
	checkContents(t, []gitCase{
		{name: "tracked and ignored", want: "a b c lib/d", script: `put p/a; put p/b; put p/c; put p/lib/d; commit
			put .gitignore 'a\nlib/'; put .git/info/exclude b; put ~/.config/git/ignore c; put p/lib/new`},
		{name: "untracked", want: "kept", script: `put p/a; put p/b; put p/c; put p/kept
			put .gitignore 'a\nk*\n!kept'; put .git/info/exclude b; put ~/.config/git/ignore c`},
		{name: "edits", want: "a=new", script: `put p/a; commit; put p/a new`},
		{name: "system litter", want: "", script: `put p/.DS_Store; put p/Thumbs.db; put p/__MACOSX/a; put p/._a; force`},
		{name: "editor litter", want: ".vscode/a b~", script: `put p/b~; put p/.vscode/a; force; put p/c~; put p/.vscode/b`},
		{name: "own rules", want: ".plugshipignore c", opts: ignoring("b"), script: `put p/a; put p/b; put p/c; put p/.plugshipignore a; commit`},
		{name: "own rules behind a text link", want: ".plugshipignore", script: `put rules a; ln -s ../rules p/.plugshipignore; put p/a; commit; clone -c core.symlinks=false`},
		{name: "a folder brought back", want: "", script: `put .gitignore '*p*\n!p/\n!plugin.json'; put p/private`},
		{name: "an allow-list", want: "a.md", script: `put .gitignore '*\n!*/\n!*.md\n!plugin.json'; put p/a.md; put p/local.yaml`},
		{name: "an ignored plugin", want: "a", script: `put .gitignore 'out/\n*p*\n!p/\n!plugin.json\n*.log'; mkdir out; mv p out; cd out; put p/a; put p/private; put p/b.log`},
		{name: "a plugin ignored twice", want: "a", script: `put .gitignore '*\nout/\n*.log'; mkdir out; mv p out; cd out; put p/a; put p/b.log`},
		{name: "a tracked plugin in an ignored folder", want: "a", script: `put p/a; commit; put .gitignore p/; put p/new`},
		{name: "a worktree", want: "a", script: `put p/a; commit; put .git/info/exclude '[ab]'; git worktree add -q ../tree; cd ../tree; put p/b`},
		{name: "another repository", want: "", script: `git init -q p/tool; put p/tool/a`},
		{name: "another repository, outside git", want: "", script: `rm -rf .git; git init -q p/tool; put p/tool/a`},
		{name: "another repository, included", want: "tool/a", opts: including("tool"), script: `git init -q p/tool; put p/tool/a`},
		{name: "deployed copies", want: ".agents/skills/own/a plugship.lock", script: `put p/plugship.lock; put p/.agents/skills/own/a; commit
			put p/.agents/skills/b/a; put p/.cursor/skills/b/a; put p/.codex/config.toml '[plugins."b@plugship-p-1"]'; put p/.claude/settings.local.json`},
		{name: "skills of no project", want: ".agents/skills/b/a .codex/config.toml", script: `put p/.agents/skills/b/a; put p/.codex/config.toml`},
		{name: "a submodule", want: "lib/.gitignore lib/new lib/s", script: `sub p/lib; clone --recursive; put p/lib/new`},
		{name: "a submodule in a submodule", want: "lib/in/s", opts: ignoring(".git*"), script: `nested p/lib; clone --recursive`},
		{name: "minimal", want: "skills/a/x", opts: minimal, script: `put p/skills/a/x; put p/b; put .gitignore '*.log'; commit; put p/skills/a/y.log; put p/skills/.DS_Store`},
		{name: "minimal outside git", want: "skills/a/y.log", opts: plan.Options{Minimal: true, Ignore: []string{"x"}}, script: `rm -rf .git; put p/skills/a/x; put p/.gitignore '*.log'; put p/skills/a/y.log`},
		{name: "a global file, outside git", want: "b", script: `rm -rf .git; put ~/rules a; git config --global core.excludesFile '~/rules'; put p/a; put p/b`},
		{name: "a Python project", want: "skills/a/made", script: `put p/pyproject.toml '[tool.agent-plugins]\nroot = "."'; put .gitignore made; commit; put p/skills/a/made`},
		{name: "include outranks ignore", want: "a", opts: plan.Options{Ignore: []string{"./a", "b"}, Include: []string{"a"}}, script: `put p/a; put p/b; commit`},
		{name: "a name in another case", want: "Lib/a", script: `put p/Lib/a; commit; git config core.ignoreCase true; mv p/Lib p/lib`},
		{name: "a root in another case", want: "a", script: `put p/a; mv p P; commit; put .gitignore a; git config core.ignoreCase true; mv P p`},
		{name: "the index's modes", want: "a* b", script: `put p/a; put p/b; chmod +x p/a; commit; git config core.fileMode false; chmod -x p/a; chmod +x p/b`},
		{name: "an edited mode", want: "a b*", script: `put p/a; put p/b; chmod +x p/a; commit; chmod -x p/a; chmod +x p/b`},
		{name: "a fetched LFS file", want: `a=1\r\n`, script: `put .gitattributes 'a filter=lfs'; put p/a pointer; commit; git config core.autocrlf true; put p/a '1\r\n'`},
		{name: "a pattern in another case", want: "Lib/a", opts: plan.Options{Minimal: true, Include: []string{"**/a"}}, script: `put p/Lib/a; commit; git config core.ignoreCase true; mv p/Lib p/lib`},
		{name: "a pointer as a sample", want: "a=version https://git-lfs.github.com/spec/v1", script: `put p/a 'version https://git-lfs.github.com/spec/v1'; commit`},
	})
}

func TestLinksOfACheckout(t *testing.T) {
	const links = `put p/lib/a; put shared/b; chmod +x shared/b; put shared/dir/c; ln -s lib/a p/file; ln -s file p/chain
		ln -s lib p/folder; ln -s folder/a p/through; ln -s ../shared/b p/out; ln -s ../shared/dir p/outdir
		ln -s ../b shared/dir/up; ln -s ../p/lib/a p/back; commit; `
	const all = "back chain file folder/a lib/a out* outdir/c outdir/up* through"
	checkContents(t, []gitCase{
		{name: "as links", want: all, script: links},
		{name: "as text", want: all, script: links + `clone -c core.symlinks=false`},
		{name: "as text, and the setting is gone", want: all, script: links + `clone -c core.symlinks=false; git config core.symlinks true`},
		{name: "as text, and edited", want: "a b=2 l=2", script: `put p/a; put p/b 2; ln -s a p/l; commit; clone -c core.symlinks=false; put p/l b`},
		{name: "replaced with a file", want: "a l=own", script: `put p/a; ln -s a p/l; commit; rm p/l; put p/l own`},
		{name: "only what is tracked", want: "l/a", script: `put shared/a; ln -s ../shared p/l; commit; put shared/new; put shared/dir/new`},
		{name: "to an ignored file", want: "", script: `put .gitignore a; put p/a; ln -s a p/l; commit`},
		{name: "back to an ignored file", want: "", opts: ignoring("/a"), script: `put p/a; ln -s ../p/a p/l; commit`},
		{name: "back to an ignored file, in another case", want: "", opts: ignoring("/a"), script: `put p/a; ln -s ../P/a p/l; mv p P; commit; git config core.ignoreCase true; mv P p`},
		{name: "into a submodule", want: "l", script: `ln -s ../lib/s p/l; sub lib`},
		{name: "an absolute one", want: "a l", script: `put p/a; ln -s "$PWD/p/a" p/l`},
		{name: "out and in, outside git", want: "a l", script: `rm -rf .git; put p/a; ln -s ../p/a p/l`},
		{name: "to the manifest's folder", want: "", opts: plan.Options{Minimal: true}, script: `put meta/plugin.json '{"name": "tool"}'; rm p/plugin.json; ln -s ../meta p/.claude-plugin; commit; clone -c core.symlinks=false`},
		{name: "included through one", want: "l/a", opts: plan.Options{Minimal: true, Include: []string{"l/a"}}, script: `put p/lib/a; put p/lib/b; ln -s lib p/l; commit; clone -c core.symlinks=false`},
	})
}

func TestLineEndsOfACheckout(t *testing.T) {
	const committed = `put p/lf '1\n2\n'; put p/crlf '1\r\n'; put p/mixed '1\r\n2\n'; put p/bat '1\n'; put p/bin '\0\r\n\n'; commit
		put .gitattributes 'bat eol=crlf'; commit; `
	const plain = `bat=1\r\n bin=\0\r\n\n crlf=1\r\n lf=1\n2\n mixed=1\r\n2\n`
	checkContents(t, []gitCase{
		{name: "where they were written", want: plain, script: committed},
		{name: "a plain clone", want: plain, script: committed + `clone`},
		{name: "autocrlf", want: plain, script: committed + `clone -c core.autocrlf=true`},
		{name: "autocrlf that is gone", want: plain, script: committed + `clone -c core.autocrlf=true; git config core.autocrlf false`},
		{name: "core.eol", want: plain, script: committed + `put .gitattributes '* text\nbin -text\nbat eol=crlf'; git add .gitattributes; git commit -qm x; clone -c core.eol=crlf`},
		{name: "a person's attributes", want: plain, script: committed + `put ~/.config/git/attributes '* text=auto eol=crlf'; clone`},
		{name: "edited", want: `a=1\n3\n b=3\r\n new=4\n`, script: `put p/a '1\n'; put p/b '1\r\n'; commit; clone -c core.autocrlf=yes; put p/a '1\r\n3\r\n'; put p/b '3\r\n'; put p/new '4\r\n'`},
		{name: "edited to the blob's size", want: `a=1\n`, script: `put p/a '12\n'; commit; clone -c core.autocrlf=true; put p/a '1\r\n'`},
		{name: "edited in a plain checkout", want: `a=2\r\n new=4\r\n`, script: `put p/a '1\n'; commit; put p/a '2\r\n'; put p/new '4\r\n'`},
		{name: "not text", want: `a=1\r\n`, script: `put .gitattributes 'a -text'; put p/a '1\n'; commit; git config core.autocrlf true; put p/a '1\r\n'`},
		{name: "built and included", want: `a=1\r\n`, opts: including("a"), script: `put .gitignore a; git config core.autocrlf true; put p/a '1\r\n'`},
		{name: "UTF-16", want: `a=1\0\r\0\n\0`, script: `put .gitattributes 'a text eol=crlf working-tree-encoding=UTF-16LE'; put p/a '1\0\r\0\n\0'; commit`},
	})
}

// Each flaw is at the path a, and is none once that is left out.
func TestWhatACheckoutLacks(t *testing.T) {
	const pointer = `'version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n'`
	for _, c := range []gitCase{
		{name: "unfetched submodule", want: "a: is a submodule that was not fetched; run git submodule update", script: `sub p/a; clone`},
		{name: "unfetched inner submodule", want: "a/in: is a submodule that was not fetched", script: `nested p/a; clone; git submodule -q update --init`},
		{name: "half-fetched submodule", want: "a: is a submodule that was not fetched", script: `sub p/a; clone; git clone -qn ../up p/a`},
		{name: "deleted submodule", want: "a: is a submodule that was not fetched", script: `sub p/a; rm -rf p/a`},
		{name: "moved submodule", want: "a: is a submodule at commit", script: `sub p/a; (cd p/a; put t; commit)`},
		{name: "link into a submodule", want: "a: leads to lib, which is a submodule that was not", script: `ln -s ../lib/s p/a; sub lib; clone`},
		{name: "LFS", want: "a: is a Git LFS pointer", script: `put .gitattributes 'a filter=lfs -text'; put p/a ` + pointer + `; commit`},
		{name: "git-crypt", want: "a: is encrypted by git-crypt", script: `put .gitattributes 'a filter=git-crypt-ops'; put p/a '\0GITCRYPT\0x'; commit`},
		{name: "sparse", want: "a/b: is tracked, but this sparse checkout lacks it, like 1 more path in a;", script: `put p/a/b; put p/a/c/d; put p/k/e; commit; git sparse-checkout set p/k`},
		{name: "sparse index", want: "a: leads to shared/b, which is tracked, but this sparse", script: `put shared/b; ln -s ../shared/b p/a; commit; git sparse-checkout set --sparse-index p`},
		{name: "deleted", want: "a: is tracked, but was deleted", script: `put p/a; commit; rm p/a`},
		{name: "replaced with a folder", want: "a: is a folder to git and not on disk, or", script: `put p/a; commit; rm p/a; mkdir p/a`},
		{name: "unmerged", want: "a: has a merge conflict", script: `conflict p/a`},
		{name: "merged by the disk", want: "a: differs from another tracked name", script: `put p/a; put p/A; commit; git config core.ignoreCase true; rm p/A`},
		{name: "UTF-16 with this machine's line ends", want: "a: has a working-tree-encoding", script: `put .gitattributes 'a text working-tree-encoding=UTF-16LE'; put p/a '1\0\n\0'; commit; clone -c core.autocrlf=true`},
		{name: "link to the untracked", want: "which git does not track", script: `ln -s ../new p/a; commit; put new`},
		{name: "link to the ignored", want: "which git does not track", script: `put .gitignore new; ln -s ../new p/a; commit; put new`},
		{name: "link to git's files", want: "which git does not track", script: `ln -s ../.git/config p/a; commit`},
		{name: "link out of the repository", want: "outside the plugin", script: `put ../b; ln -s ../../b p/a; commit; clone -c core.symlinks=false`},
		{name: "link to the repository", want: " a: is a link to a folder that holds it", script: `ln -s .. p/a; commit`},
		{name: "link to itself", want: "a: is a link that leads nowhere", script: `ln -s a p/a; commit; clone -c core.symlinks=false`},
		{name: "pipe", want: "a: is neither a file nor a folder", script: `put p/a; commit; rm p/a; mkfifo p/a`},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := checkout(t, c.script)
			if got := contents(dir, plan.Options{}); !strings.HasPrefix(got, "error: ") || !strings.Contains(got, c.want) {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
			if got := contents(dir, ignoring("/[aA]")); strings.HasPrefix(got, "error: ") {
				t.Errorf("left out, it still gives %s", got)
			}
		})
	}
}

func TestWhatIsChosenAndLackingIsNamed(t *testing.T) {
	for _, c := range []gitCase{
		{name: "the manifest", want: "plugin.json: is tracked, but was deleted", script: `commit; rm p/plugin.json`},
		{name: "the plugin itself", want: "p: is a submodule that was not fetched", script: `rm -r p; sub p; clone`},
		{name: "by a pattern", want: "bin/b: is tracked, but was deleted", opts: plan.Options{Minimal: true, Include: []string{"bin/*"}}, script: `put p/bin/a; put p/bin/b; commit; rm p/bin/b`},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := contents(checkout(t, c.script), c.opts); !strings.Contains(got, c.want) {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestAnIgnorePatternThatCanMatchNothingIsRefused(t *testing.T) {
	dir := folder(t, nil)
	for _, pattern := range []string{"", " ", "[a", "#a", "../a", "a\nb", "a//b"} {
		if got := shipped(dir, ignoring(pattern)); !strings.Contains(got, "can match nothing") {
			t.Errorf("%q gives %s", pattern, got)
		}
	}
}

func TestGitRunsNothingOfTheRepositorysAndWritesNothing(t *testing.T) {
	dir := checkout(t, `put .gitattributes '* filter=mark'; put p/a '1\n'; ln -s a p/l; sub p/lib
		put ../mark "#!/bin/sh\ntouch '$WORK/ran'\ncat"; chmod +x ../mark; put p/a '1\r\n'; put p/new; rm p/l; put p/l a
		mkdir ../hooks; cp ../mark ../hooks/post-index-change
		for repo in . p/lib; do
			git -C $repo config core.hooksPath "$WORK/hooks"
			for key in core.fsmonitor core.pager filter.mark.clean filter.mark.smudge diff.external; do
				git -C $repo config $key "$WORK/mark"
			done
		done
		cp -R .git ../before`)
	if got := contents(dir, plan.Options{}); strings.HasPrefix(got, "error") {
		t.Fatal(got)
	}
	if _, err := os.Stat(filepath.Join(dir, "../../ran")); err == nil {
		t.Error("a program of the repository's ran")
	}
	if err := testplugin.Compare(filepath.Join(dir, "../.git"), filepath.Join(dir, "../../before")); err != nil {
		t.Error(err)
	}
}

func TestAPartialCloneFetchesNothing(t *testing.T) {
	dir := checkout(t, `put p/a lost; commit; blob=$(git rev-parse HEAD:p/a | sed 's|..|&/|'); rm -f .git/objects/$blob
		put ../mark "#!/bin/sh\ntouch '$WORK/ran'"; chmod +x ../mark
		git remote add origin "$WORK/up"; git config remote.origin.promisor true; git config remote.origin.uploadpack "$WORK/mark"`)
	if got := contents(dir, plan.Options{}); !strings.Contains(got, "git cannot say") {
		t.Errorf("got %s", got)
	}
	if _, err := os.Stat(filepath.Join(dir, "../../ran")); err == nil {
		t.Error("git fetched")
	}
}

func TestNothingPointsGitElsewhere(t *testing.T) {
	dir := checkout(t, `put p/a; commit; put .gitignore '[ab]'; put p/b; git init -q ../other; git config core.worktree "$WORK/other"`)
	other := filepath.Join(dir, "../../other")
	t.Setenv("GIT_DIR", filepath.Join(other, ".git"))
	t.Setenv("GIT_WORK_TREE", other)
	t.Setenv("GIT_INDEX_FILE", filepath.Join(other, "index"))
	t.Setenv("GIT_LITERAL_PATHSPECS", "1")
	if got := contents(dir, plan.Options{}); got != "a" {
		t.Errorf("got %s", got)
	}
}

func TestACheckoutThatGitCannotReadStopsThePlan(t *testing.T) {
	for _, c := range []gitCase{
		{name: "a damaged index", want: "index file", script: `commit; put .git/index`},
		{name: "a worktree without its repository", want: "not a git repository", script: `put p/.git 'gitdir: ../gone'`},
		{name: "a damaged repository in a sound one", want: "not a git repository", script: `put p/.git/HEAD`},
		{name: "another user's", want: "safe.directory", script: `chown -R 12345 .`},
	} {
		t.Run(c.name, func(t *testing.T) {
			if strings.HasPrefix(c.script, "chown") && os.Getuid() != 0 {
				t.Skip("only root can give files away")
			}
			if got := contents(checkout(t, c.script), c.opts); !strings.Contains(got, c.want) {
				t.Errorf("got %s", got)
			}
		})
	}
	t.Run("no git", func(t *testing.T) {
		inside := checkout(t, `commit`)
		outside := folder(t, nil)
		t.Setenv("PATH", "")
		if got := contents(inside, plan.Options{}); !strings.Contains(got, "install git") {
			t.Errorf("got %s", got)
		}
		if got := contents(outside, plan.Options{}); got != "" {
			t.Errorf("outside git, got %s", got)
		}
	})
}

func TestManyPluginsShareTheProcessesOfGit(t *testing.T) {
	dir := checkout(t, `for i in 1 2 3 4 5 6 7 8; do cp -R p p$i; done; commit; for i in p?; do put $i/new; done
		put ../bin/git "#!/bin/sh\necho >>'$WORK/runs'\nexec '$(command -v git)' \"\$@\""; chmod +x ../bin/git`)
	t.Setenv("PATH", filepath.Join(dir, "../../bin"))
	plans, errs := plan.DraftEach(context.Background(), must.Get(filepath.Glob(dir+"?")), plan.Options{})
	for i, p := range plans {
		if errs[i] != nil || len(p.Files) != 2 {
			t.Errorf("got %v, %v", p, errs[i])
		}
	}
	if runs := len(must.Get(os.ReadFile(filepath.Join(dir, "../../runs")))); runs > 5 {
		t.Errorf("git ran %d times", runs)
	}
}

func TestThePlansPluginIsAFileSystem(t *testing.T) {
	dir := checkout(t, `put p/a/b '1\n'; put p/a.b; put p/a0/c/d; put shared; ln -s ../shared p/l; commit; clone -c core.autocrlf=true`)
	p := must.Get(plan.Build(dir, plan.Options{}))
	if err := fstest.TestFS(p.Plugin.FS(), "a/b", "a.b", "a0/c/d", "l", "plugin.json"); err != nil {
		t.Error(err)
	}
}

func TestAServerMayBeSharedCode(t *testing.T) {
	const servers = `{"$schema": "https://agent-plugins.org/schemas/1.0.0/mcp.schema.json", "mcpServers": {"s": {"type": "stdio", "command": "./lib/s"}}}`
	dir := checkout(t, "put shared/s; chmod +x shared/s; ln -s ../shared p/lib; put p/mcp.json '"+servers+"'; commit")
	if got := shipped(dir, plan.Options{Strict: true}); got != "lib/s mcp.json plugin.json" {
		t.Errorf("got %q", got)
	}
}
