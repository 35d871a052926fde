package plan

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/plugship/plugship/internal/git"
)

// A repository is what git says of one working tree. It is safe for concurrent use.
// Its paths are slash-separated, from the top.
type repository struct {
	top   string
	index index

	// These say how this checkout differs from a plain one on Linux.
	linksAsText  bool // core.symlinks is off
	noExecutable bool // core.fileMode is off
	ignoresCase  bool // core.ignoreCase is on
	storesLF     bool // core.autocrlf is on or "input", so git takes any file for text that looks like it
	writesCRLF   bool // text is checked out with CRLF

	checkIgnore, checkAttr, checkBlob, readBlob *gitBatch
}

func openRepository(ctx context.Context, top string) (*repository, error) {
	gitDir := git.CommonDir(top)
	for _, name := range []string{"HEAD", "config", "index", "info/exclude", "info/attributes"} {
		if err := refusePipe(filepath.Join(gitDir, name)); err != nil {
			return nil, err
		}
	}
	entries, err := readIndex(ctx, top)
	if err != nil {
		return nil, err
	}
	config, err := readConfig(ctx, top)
	if err != nil {
		return nil, err
	}
	isWindows := runtime.GOOS == "windows"
	autocrlf := cmp.Or(config["core.autocrlf"], "false")
	eol := cmp.Or(config["core.eol"], "native")
	eolIsCRLF := eol == "crlf" || (eol == "native" && isWindows)
	ignoreArgs := []string{"check-ignore", "--stdin", "-z", "--no-index", "--verbose", "--non-matching"}
	// Attributes come from the index, because a .gitattributes on disk may be one that no commit has.
	attrArgs := append([]string{"check-attr", "--cached", "--stdin", "-z"}, attributeNames...)
	return &repository{
		top:          top,
		index:        entries,
		linksAsText:  config["core.symlinks"] == "false",
		noExecutable: config["core.filemode"] == "false" || isWindows,
		ignoresCase:  config["core.ignorecase"] == "true",
		storesLF:     autocrlf != "false",
		writesCRLF:   autocrlf == "true" || (autocrlf == "false" && eolIsCRLF),

		checkIgnore: newGitBatch(ctx, top, ignoreArgs...),
		checkAttr:   newGitBatch(ctx, top, attrArgs...),
		checkBlob:   newGitBatch(ctx, top, "cat-file", "--batch-check"),
		readBlob:    newGitBatch(ctx, top, "cat-file", "--batch"),
	}, nil
}

// readConfig gives git's settings in lower case, with one spelling for true and one for false.
func readConfig(ctx context.Context, top string) (map[string]string, error) {
	listing, err := runGit(ctx, top, "config", "--list", "-z")
	if err != nil {
		return nil, err
	}
	config := map[string]string{}
	for line := range strings.SplitSeq(strings.ToLower(listing), "\x00") {
		key, value, hasValue := strings.Cut(line, "\n")
		switch {
		case !hasValue || slices.Contains([]string{"yes", "on", "1"}, value):
			value = "true"
		case slices.Contains([]string{"no", "off", "0", ""}, value):
			value = "false"
		}
		config[key] = value
	}
	return config, nil
}

// ignoreRule names the rule by which git ignores a path if it is untracked, or is empty.
func (r *repository) ignoreRule(name string) (string, error) {
	for dir := name; dir != "."; {
		dir = path.Dir(dir)
		if err := refusePipe(filepath.Join(r.top, dir, ".gitignore")); err != nil {
			return "", err
		}
	}
	var origin string
	// Without the dot, git would take a leading colon for the start of a pathspec's options.
	err := r.checkIgnore.ask("./"+name+"\x00", func(answers *bufio.Reader) error {
		fields, err := readFields(answers, 4)
		if err != nil {
			return err
		}
		file, line, pattern := fields[0], fields[1], fields[2]
		if pattern != "" && !strings.HasPrefix(pattern, "!") {
			origin = fmt.Sprintf("%s:%s (%s)", file, line, pattern)
		}
		return nil
	})
	return origin, err
}

var attributeNames = []string{"text", "crlf", "eol", "filter", "working-tree-encoding"}

// attributes are those of gitattributes(5) that change a file at checkout. Each is empty, "set", "unset" or a value.
type attributes struct {
	text, eol, filter, encoding string
}

func (r *repository) attributes(names []string) ([]attributes, error) {
	all := make([]attributes, len(names))
	err := r.checkAttr.ask(terminated(names, "\x00"), func(answers *bufio.Reader) error {
		values := map[string]string{}
		for i := range all {
			clear(values)
			for range attributeNames {
				// The fields are the path, the attribute and its value.
				fields, err := readFields(answers, 3)
				if err != nil {
					return err
				}
				if fields[2] != "unspecified" {
					values[fields[1]] = fields[2]
				}
			}
			all[i] = attributes{
				text:     cmp.Or(values["text"], values["crlf"]), // The second is the older name.
				eol:      values["eol"],
				filter:   values["filter"],
				encoding: values["working-tree-encoding"],
			}
		}
		return nil
	})
	return all, err
}

// blobSizes gives the size of each blob, by its name.
func (r *repository) blobSizes(objects []string) (map[string]int64, error) {
	sizes := make(map[string]int64, len(objects))
	err := r.checkBlob.ask(terminated(objects, "\n"), func(answers *bufio.Reader) error {
		for _, object := range objects {
			size, err := readBlobHeader(answers)
			if err != nil {
				return err
			}
			sizes[object] = size
		}
		return nil
	})
	return sizes, err
}

// copyBlob writes a blob as git stores it, with no filter applied.
func (r *repository) copyBlob(w io.Writer, object string) error {
	return r.readBlob.ask(object+"\n", func(answers *bufio.Reader) error {
		size, err := readBlobHeader(answers)
		if err != nil {
			return err
		}
		if _, err := io.CopyN(w, answers, size); err != nil {
			return err
		}
		// A line feed follows the content.
		_, err = answers.Discard(1)
		return err
	})
}

// readBlobHeader reads the line "OBJECT blob SIZE".
func readBlobHeader(answers *bufio.Reader) (int64, error) {
	line, err := answers.ReadString('\n')
	if err != nil {
		return 0, err
	}
	line = strings.TrimSpace(line)
	_, size, isBlob := strings.Cut(line, " blob ")
	if !isBlob {
		return 0, fmt.Errorf("object %s", line)
	}
	return strconv.ParseInt(size, 10, 64)
}

func terminated(items []string, end string) string {
	if len(items) == 0 {
		return ""
	}
	return strings.Join(items, end) + end
}

// head gives the commit that is checked out.
func (r *repository) head(ctx context.Context) (string, error) {
	commit, err := runGit(ctx, r.top, "rev-parse", "--verify", "HEAD")
	return strings.TrimSpace(commit), err
}

// repositories are those that some plans have needed, so that many plugins of one repository
// cost no more processes than one. It is safe for concurrent use.
type repositories struct {
	ctx    context.Context // ends their processes
	lock   sync.Mutex
	opened map[string]func() (*repository, error) // by top
}

func (all *repositories) open(top string) (*repository, error) {
	all.lock.Lock()
	if all.opened == nil {
		all.opened = map[string]func() (*repository, error){}
	}
	open, isKnown := all.opened[top]
	if !isKnown {
		open = sync.OnceValues(func() (*repository, error) { return openRepository(all.ctx, top) })
		all.opened[top] = open
	}
	all.lock.Unlock()
	return open()
}

// close ends their processes, once no plan is being made.
func (all *repositories) close() {
	for _, open := range all.opened {
		r, err := open()
		if err != nil {
			continue
		}
		for _, batch := range []*gitBatch{r.checkIgnore, r.checkAttr, r.checkBlob, r.readBlob} {
			batch.stop()
		}
	}
}

// isGitMetadata reports whether a slash-separated path is a .git or lies within one.
func isGitMetadata(name string) bool {
	return slices.Contains(strings.Split(name, "/"), ".git")
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
