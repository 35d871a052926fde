package project_test

import (
	"fmt"
	"log"
	"os"
	"strings"
	"testing"

	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/project"
	"github.com/plugship/plugship/internal/settings"
	"github.com/plugship/plugship/verify"
)

var lock = "version = 1\n\n[[plugin]]\nname = 'a'\nrequested = 'x.io/a'\nreference = 'x.io/a:1'\ndigest = 'sha256:" + strings.Repeat("0", 64) + "'\n"

func TestALockIsTheSameHoweverItIsSaved(t *testing.T) {
	want := must.Get(project.ParseLock("lock", []byte(lock))).Sum()
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/"+settings.LockFile, []byte("\ufeff"+strings.ReplaceAll(lock, "\n", "  \r\n")), 0o644); err != nil {
		t.Fatal(err)
	} else if got := must.Get(project.ReadLock(dir)).Sum(); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if _, err := project.ParseLock("lock", []byte("version = 2\nnew = true")); err == nil || !strings.Contains(err.Error(), "upgrade plugship") {
		t.Errorf("a later format gave %v", err)
	}
}

func FuzzLock(f *testing.F) {
	f.Add(lock + "[[plugin.signer]]\nidentity = 'me'\nissuer = 'them'\n")
	f.Fuzz(func(t *testing.T, document string) {
		if lock, err := project.ParseLock("lock", []byte(document)); err == nil {
			if again, err := project.ParseLock("lock", lock.Bytes()); err != nil || again.Sum() != lock.Sum() {
				t.Errorf("it does not read back: %v", err)
			}
		}
	})
}

func ExampleProject_Append() {
	dir, _ := os.MkdirTemp("", "project")
	defer os.RemoveAll(dir)
	p, err := project.Open(dir)
	if err != nil {
		log.Panic(err)
	}
	_ = p.Append(project.Entry{Reference: "ghcr.io/acme/reviewer@^1", Signers: []verify.Signer{{GitHub: "acme/tools"}}})
	_ = p.Save()
	written, _ := os.ReadFile(p.Path())
	fmt.Print(string(written))
	// Output:
	// # The agent plugins of this project. Run plugship sync to get them.
	// version = 1
	//
	// [[plugin]]
	// reference = 'ghcr.io/acme/reviewer@^1'
	//
	// [[plugin.signer]]
	// github = 'acme/tools'
}
