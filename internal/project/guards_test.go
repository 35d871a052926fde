package project

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/settings"
)

func folderWithProject(t *testing.T, document string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, settings.ProjectFile), []byte(document), 0o644); err != nil {
		t.Fatal(err)
	}
	return dir
}

func wantInvalid(t *testing.T, err error, message string) {
	t.Helper()
	if !errors.Is(err, fault.Invalid) || !strings.Contains(err.Error(), message) {
		t.Errorf("got %v, want it to be invalid and to say %q", err, message)
	}
}

func TestALockThatCannotBeReadIsNotAnEmptyOne(t *testing.T) {
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, settings.LockFile), 0o777); err != nil {
		t.Fatal(err)
	}
	if lock, err := ReadLock(dir); err == nil || !strings.Contains(err.Error(), settings.LockFile) {
		t.Errorf("got %+v, %v", lock, err)
	}
}

func TestALockHasEachNameOnce(t *testing.T) {
	merged := lockOf(lockedAt("reviewer@^1", "1.0.0"), lockedAt("reviewer@^1", "1.1.0"))
	_, err := ParseLock("lock", merged.Bytes())
	wantInvalid(t, err, `"reviewer" is locked twice`)
}

func TestALockExpectsOnlyANameThatTheRepositoryDoesNotGive(t *testing.T) {
	for name, want := range map[string]string{"reviewer": "", "other": "other"} {
		locked := changed(lockedAt("reviewer@^1", "1.0.0"), func(l *Locked) { l.Name = name })
		if got := locked.ExpectedName(must.Get(locked.Ref(""))); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestMistakesInAProjectFile(t *testing.T) {
	const entry = "[[plugin]]\nreference = '" + prefix + "reviewer"
	for name, c := range map[string]struct{ document, want string }{
		"an unknown client":  {"clients = ['skills', 'nonesuch']\n", "plugship.toml:2: "},
		"a repository twice": {entry + "@^1'\n" + entry + "@^2'\n", "plugship.toml:5: " + prefix + "reviewer is listed twice"},
		"no reference":       {entry + "'\n[[plugin]]\nname = 'other'\n", "plugin 2 has no reference"},
	} {
		t.Run(name, func(t *testing.T) {
			p, err := Open(folderWithProject(t, "version = 1\n"+c.document))
			if err == nil {
				_, err = Members(p, lockOf())
			}
			wantInvalid(t, err, c.want)
		})
	}
}

func TestAddingAListedClientWritesNothing(t *testing.T) {
	p := must.Get(Open(folderWithProject(t, "version = 1\nclients = ['skills']\n")))
	before := must.Get(os.Stat(p.Path()))
	if err := errors.Join(p.AddClient(" Skills"), p.Save()); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(p.Clients, []string{"skills"}) {
		t.Errorf("the clients are %q", p.Clients)
	}
	if !os.SameFile(before, must.Get(os.Stat(p.Path()))) {
		t.Error("the file was replaced")
	}
}

func TestAProjectFileMayNotLeadOutOfItsCheckout(t *testing.T) {
	outside, dir := folderWithProject(t, "version = 1\n"), t.TempDir()
	if err := os.Symlink(filepath.Join(outside, settings.ProjectFile), filepath.Join(dir, settings.ProjectFile)); err != nil {
		t.Skip(err)
	}
	wantInvalid(t, Contain(dir), "plugship.toml leads out of the project")
}
