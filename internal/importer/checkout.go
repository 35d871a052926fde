package importer

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/git"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/secret"
)

// A checkout is one commit of one repository, in a temporary folder.
type checkout struct {
	top    string
	commit string
	// shown is the repository for the user, and publicURL what a signature may say of it.
	shown, publicURL string
}

// withoutTop writes a message's paths from the top of the repository. C may be nil.
func (c *checkout) withoutTop(message string) string {
	if c == nil {
		return message
	}
	return strings.NewReplacer(c.top+string(filepath.Separator), "", c.top, "the repository").Replace(message)
}

// sourceAddress gives what git is to fetch for the argument that the user typed.
func sourceAddress(source string) (string, error) {
	dir, _ := portable.Resolve(strings.TrimPrefix(source, "file://"))
	_, notBare := os.Stat(filepath.Join(dir, "HEAD"))
	if source != "" && (git.IsTop(dir) || notBare == nil) {
		return dir, nil
	}
	address, err := git.Address(source)
	if err == nil {
		return address, nil
	}
	if _, absent := os.Stat(dir); absent == nil {
		return "", fault.New(fault.Usage,
			"%s is not the top of a git repository; to publish the files of a folder, use plugship push --all", source)
	}
	return "", fault.New(fault.Usage, "%w, and there is no such folder", err)
}

// repositoryKey is the same for the usual spellings of one repository.
func repositoryKey(address string) string {
	return strings.TrimSuffix(strings.TrimRight(address, "/"), ".git")
}

func (r *run) store(w *cache.Writer, address string) git.Store {
	return git.Store{
		Dir:     w.GitDir(repositoryKey(address)),
		From:    address,
		Limits:  r.job.Limits,
		Offline: r.job.Session.Offline(),
	}
}

// extract checks out those folders of a commit that the store has.
func (r *run) extract(ctx context.Context, store git.Store, commit string, folders []string) (*checkout, error) {
	parent, err := os.MkdirTemp(r.scratch, "")
	if err != nil {
		return nil, err
	}
	// A plugin that declares no name has that of its folder, so the top is named as a clone's would be.
	key := filepath.ToSlash(repositoryKey(store.From))
	name := path.Base(key[strings.LastIndexByte(key, ':')+1:])
	if portable.CheckPath(name) != nil {
		name = "repository"
	}
	c := &checkout{top: filepath.Join(parent, name), commit: commit}
	c.shown = secret.PublicAddress(store.From)
	c.publicURL = c.shown
	if filepath.IsAbs(store.From) {
		c.shown = store.From
		c.publicURL = originOf(ctx, store.From)
	}
	if err := store.Extract(ctx, commit, folders, c.top); err != nil {
		return nil, fmt.Errorf("commit %.12s: %s", commit, c.withoutTop(fault.OneLine(err)))
	}
	return c, nil
}

// originOf gives where a local repository was cloned from, if that is another machine. A path is nobody's business.
func originOf(ctx context.Context, dir string) string {
	written, _ := git.Command(ctx, dir, "config", "--local", "--get", "remote.origin.url").Output()
	origin := strings.TrimSpace(string(written))
	if address, err := git.Address(origin); err != nil || address != origin {
		return ""
	}
	return secret.PublicAddress(origin)
}
