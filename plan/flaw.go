package plan

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/plugship/plugship/plugin"
)

// A flaw is why a path cannot ship. It becomes an error only if the path is not left out.
type flaw struct {
	rule, message, fix string
}

func (f *flaw) finding(target string) plugin.Finding {
	return plugin.Finding{Level: plugin.Error, Rule: f.rule, File: target, Message: f.message, Fix: f.fix}
}

// findFlaw compares what the disk has with what git tracks. A folder that the disk lacks has no flaw
// of its own, since all that git tracks in it may be left out.
func findFlaw(n *node, collides bool) *flaw {
	switch {
	case !n.tracked:
		return nil
	case collides:
		return &flaw{
			rule:    "git-name-collision",
			message: "differs from another tracked name only in letter case or Unicode form, and this disk merged them",
			fix:     "rename one of them with git mv",
		}
	case n.entry != nil && n.entry.unmerged:
		return &flaw{
			rule:    "git-unmerged",
			message: "has a merge conflict that is not resolved",
			fix:     "resolve it and git add it, or abort the merge",
		}
	case n.info != nil && n.info.IsDir() != n.isTrackedFolder():
		return &flaw{
			rule:    "git-deleted",
			message: "is a folder to git and not on disk, or the other way round",
			fix:     "record the change with git add, or undo it with git restore",
		}
	case n.info != nil || n.entry == nil:
		return nil
	case n.entry.sparse:
		return &flaw{
			rule:    "git-sparse",
			message: "is tracked, but this sparse checkout lacks it",
			fix:     "add its folder with git sparse-checkout add, or run git sparse-checkout disable",
		}
	case n.hasMode(modeSubmodule):
		return unfetchedSubmodule()
	}
	return &flaw{
		rule:    "git-deleted",
		message: "is tracked, but was deleted from the checkout",
		fix:     "bring it back with git restore, or remove it with git rm",
	}
}

func unfetchedSubmodule() *flaw {
	return &flaw{
		rule:    "git-submodule",
		message: "is a submodule that was not fetched",
		fix:     "run git submodule update --init --recursive, or give actions/checkout submodules: recursive",
	}
}

func movedSubmodule(commit, recorded string) *flaw {
	return &flaw{
		rule:    "git-submodule",
		message: fmt.Sprintf("is a submodule at commit %.12s, but git records %.12s", commit, recorded),
		fix:     "run git submodule update --recursive, or record the new commit with git add",
	}
}

// A standIn is what a checkout has in a file's place until a filter has run.
type standIn struct {
	filter string // the start of the filter's name; git-crypt adds that of a key
	magic  string // how the stand-in starts
	flaw   flaw
}

var standIns = []standIn{
	{
		filter: "lfs",
		magic:  "version https://git-lfs.github.com/spec/",
		flaw: flaw{
			rule:    "git-lfs",
			message: "is a Git LFS pointer, and its content was not fetched",
			fix:     "run git lfs pull in a clone, or give actions/checkout lfs: true",
		},
	},
	{
		filter: "git-crypt",
		magic:  "\x00GITCRYPT\x00",
		flaw: flaw{
			rule:    "git-crypt",
			message: "is encrypted by git-crypt, and this checkout is locked",
			fix:     "list it in .plugshipignore, or run git-crypt unlock to publish it in the clear",
		},
	},
}

// standInFor gives nil for a filter that is not known to leave one.
func standInFor(filter string) *standIn {
	for i, s := range standIns {
		if strings.HasPrefix(filter, s.filter) {
			return &standIns[i]
		}
	}
	return nil
}

// check gives the flaw if the file is such a stand-in.
func (s *standIn) check(file string) (*flaw, error) {
	start, err := readStart(file, int64(len(s.magic)))
	if err != nil || start != s.magic {
		return nil, err
	}
	return &s.flaw, nil
}

// readStart gives at most size bytes of a file.
func readStart(file string, size int64) (string, error) {
	f, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer f.Close()
	start, err := io.ReadAll(io.LimitReader(f, size))
	return string(start), err
}
