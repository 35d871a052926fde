package settings

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/jsonfile"
	"github.com/plugship/plugship/internal/lock"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/text"
)

// The files of a project.
const (
	ProjectFile      = "plugship.toml"
	LockFile         = "plugship.lock"
	ProjectTrustFile = "plugship-trust.toml"

	// These two are never committed.
	PersonalFile = "plugship.local.toml"
	DeployedFile = ".plugship-deployed.json"
)

// Checkout gives the nearest folder, from the working folder upwards, that has a project's file.
// It is empty if there is none.
func (s *Settings) Checkout() string {
	dir, _ := portable.Resolve(s.Dir)
	for {
		for _, name := range []string{ProjectFile, LockFile, ProjectTrustFile} {
			if info, err := os.Lstat(filepath.Join(dir, name)); err == nil && ownedByUs(info, dir) {
				return dir
			}
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
		dir = filepath.Dir(dir)
	}
}

// Contain refuses a file of the checkout in dir that a link leads out of it or into .git, or that is
// no plain file. A checkout can hold any link, and must not choose what is read or overwritten.
func Contain(dir, name string) error {
	root, err := portable.Resolve(dir)
	if err != nil {
		return err
	}
	path, err := portable.Resolve(text.From(dir, name))
	leadsOut := err != nil || !portable.Inside(root, path)
	info, err := os.Stat(path)
	isSpecial := err == nil && !info.Mode().IsRegular() && !info.IsDir()
	if leadsOut || isSpecial {
		return fault.New(fault.Invalid, "%s leads out of the project, or is no plain file; replace it with one",
			text.From(dir, name))
	}
	if isInGit(root, path) {
		return fault.New(fault.Invalid, "%s leads into .git, whose files can make git run programs; replace that link",
			text.From(dir, name))
	}
	return nil
}

func isInGit(root, path string) bool {
	inCheckout, _ := filepath.Rel(root, path)
	isGit := func(element string) bool { return strings.EqualFold(element, ".git") }
	return slices.ContainsFunc(strings.Split(inCheckout, string(filepath.Separator)), isGit)
}

// FolderLock is held by whoever changes the project files or the policy file in a folder, or its [Approval].
func FolderLock(dir string) lock.Lock {
	return lock.Folder(dir, "another plugship, which is changing "+dir)
}

// An Approval records what the user has vouched for in a checkout, by running add or sync there.
// Until then, its lock has no say in what a name means, and its rules only tighten.
type Approval struct {
	Dir     string          `json:"dir"`
	Lock    digest.Digest   `json:"lock"`            // of what the lock pinned
	Digests []digest.Digest `json:"digests"`         // the releases in that lock
	Trust   digest.Digest   `json:"trust,omitempty"` // of the rules in plugship-trust.toml
	// Data says, by repository, which data folder a plugin has in this checkout.
	Data map[string]DataGrant `json:"data,omitempty"`
	// Links has, by name, the working folders that stand in for releases in this checkout.
	Links map[string]string `json:"links,omitempty"`
}

func (s *Settings) approvals() shelf[Approval] { return shelf[Approval]{s.Data, "projects"} }

// Approval gives what is approved in a checkout. A record that is damaged approves nothing.
func (s *Settings) Approval(dir string) (Approval, error) {
	approval, err := s.approvals().get(dir)
	approval.Dir = dir
	if errors.Is(err, jsonfile.ErrDamaged) {
		return approval, nil
	}
	return approval, err
}

// Approvals gives those of every checkout.
func (s *Settings) Approvals() ([]Approval, error) { return s.approvals().all() }

// Approve stores an approval. The caller holds the checkout's [FolderLock].
func (s *Settings) Approve(approval Approval) error {
	return s.approvals().put(approval.Dir, approval, atomicfile.Options{InTurn: true})
}
