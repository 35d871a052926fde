//go:build outside

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plugship/plugship/internal/atomicfile"
)

// inMounts runs a script that may mount file systems of its own. Each $N is an argument.
func (u *user) inMounts(script string, args ...string) outcome {
	return run(u.program("unshare", append([]string{"--mount", "sh", "-ec", script, "sh"}, args...)...))
}

func TestOutsideFullDisk(t *testing.T) {
	s, u := newStage(t), newUser(t)
	// The cache is on another file system than the temporary folder, too.
	got := u.inMounts(`mkdir cache; mount -t tmpfs -o size=5m none cache
		plugship pull "$1:1.0.0" "$2"
		head -c 5m /dev/zero >cache/filler || true
		if plugship pull "$1:1.1.0" "$2"; then exit 9; else test $? = 1; fi
		if plugship mirror "$1" --to cache/bundle.tar; then exit 9; fi
		test ! -e cache/bundle.tar; test -z "$(ls -A cache/tmp)"
		diff -r "$(plugship locate tool)" "$3"
		plugship cache prune
		rm cache/filler
		diff -r "$(plugship pull "$1:1.1.0" "$2")" "$4"`, s.host+"/tool", s.trust, s.old, s.new)
	if got.code != 0 || strings.Count(got.stderr, "no space left on device") < 2 {
		t.Errorf("got %+v", got)
	}
}

func TestOutsideReadOnlyCache(t *testing.T) {
	s, u := newStage(t), newUser(t)
	u.do("add", s.host+"/tool:1.0.0", s.trust)
	got := u.inMounts(`mount --bind -o ro cache cache
		diff -r "$(plugship locate tool)" "$3"
		plugship list; plugship cache verify; plugship verify "$1:1.1.0" "$2"; plugship sync --offline
		if plugship pull "$1:1.1.0" "$2"; then exit 9; else test $? = 1; fi`, s.host+"/tool", s.trust, s.old)
	if got.code != 0 || !strings.Contains(got.stderr, "read-only file system") {
		t.Errorf("got %+v", got)
	}
}

// In a user namespace the files stay the same user's, and root's right to ignore their modes is gone.
func TestOutsideOrdinaryUser(t *testing.T) {
	s, u := newStage(t), newUser(t)
	check(t, os.WriteFile(filepath.Join(u.dir, "readonly"), nil, 0o444))
	got := run(u.program("unshare", "--user", "--map-user=1000", "--map-group=1000", "sh", "-ec", `if echo x >readonly; then exit 9; fi
		root=$(plugship pull "$1:1.0.0" "$2")
		if echo x >>"$root/plugin.json"; then exit 9; fi
		rm -f "$root/bin/run"
		plugship add "$1:1.0.0" "$2" --client skills; plugship add "$1@^1"
		diff -r "$(plugship locate tool)" "$3"
		plugship remove tool; plugship cache remove tool; plugship pull "$1" "$2"
		rm -r cache </dev/null`, "sh", s.host+"/tool", s.trust, s.new))
	if got.code != 0 {
		t.Errorf("got %+v", got)
	}
}

// What cannot be fetched again is flushed, and so is the folder that names it.
func TestOutsideRecordsAreFlushed(t *testing.T) {
	s, u := newStage(t), newUser(t)
	for command, folders := range map[string][]string{
		"pull " + s.host + "/tool " + s.trust:       {"cache/repositories"},
		"add " + s.host + "/tool " + s.trust:        {"cache/checkouts", ".local/share/plugship/projects", ""},
		"trust add example.com --reject":            {".config/plugship"},
		"mirror " + s.host + "/tool --to oci:store": {"store", "store/blobs/sha256"},
		"mirror " + s.host + "/tool --to a/b.tar":   {"a"},
	} {
		trace := append([]string{"-f", "-y", "-qq", "-e", "trace=fsync", "-e", "signal=none", "plugship"}, strings.Fields(command)...)
		got := run(u.program("strace", trace...))
		if got.code != 0 || !strings.Contains(got.stderr, atomicfile.Prefix) {
			t.Errorf("%s flushed no file: %+v", command, got)
		}
		for _, folder := range folders {
			if !strings.Contains(got.stderr, "<"+filepath.Join(u.dir, folder)+">") {
				t.Errorf("%s did not flush %q:\n%s", command, folder, got.stderr)
			}
		}
	}
}
