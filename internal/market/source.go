package market

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/plugship/plugship/internal/git"
	"github.com/plugship/plugship/internal/lazy"
)

// A Source says where an entry's plugin is.
type Source struct {
	// Path is a slash-separated folder of the repository, and "." for its top.
	Path string
	// URL is set for another repository. A Commit comes before a Ref, and with neither it is the default branch.
	URL, Ref, Commit string
	// Other is the type of a source that is not in git, such as npm. Nothing else is set then.
	Other string
}

// IsLocal reports a folder of the marketplace's own repository.
func (s Source) IsLocal() bool { return s.Path != "" && s.URL == "" }

// MarshalJSON writes a local source, in the one form that every client takes.
func (s Source) MarshalJSON() ([]byte, error) { return json.Marshal("./" + s.Path) }

// UnmarshalJSON takes the form of any client.
func (s *Source) UnmarshalJSON(data []byte) (err error) {
	*s, err = readSource(data, "")
	return err
}

var (
	errLeaves   = errors.New("leaves the repository")
	errNoFolder = errors.New("is no folder of the repository")

	fullCommit = lazy.Regexp(`^[0-9a-f]{40}$`)
	// anyAddress matches a scheme, a remote helper such as ext::, and git@host:path.
	anyAddress = lazy.Regexp(`^[^/]*:`)
)

func readSource(raw json.RawMessage, pluginRoot string) (Source, error) {
	var written string
	if json.Unmarshal(raw, &written) == nil && written != "" {
		if anyAddress().MatchString(written) {
			return remoteSource(written, ".", "", "")
		}
		// Claude Code puts only a bare name under the root.
		if !strings.Contains(written, "/") && written != "." {
			written = path.Join(pluginRoot, written)
		}
		return localSource(written)
	}
	var object struct{ Source, Path, URL, Repo, Ref, SHA string }
	if json.Unmarshal(raw, &object) != nil || object.Source == "" {
		return Source{}, errors.New(`its source is neither a path nor an object with a "source"`)
	}
	switch object.Source {
	case "local":
		return localSource(object.Path)
	case "github":
		return remoteSource(object.Repo, object.Path, object.Ref, object.SHA)
	case "url", "git-subdir":
		return remoteSource(object.URL, object.Path, object.Ref, object.SHA)
	}
	return Source{Other: object.Source}, nil
}

func localSource(written string) (Source, error) {
	folder := path.Clean(written)
	isInGit := strings.Contains("/"+strings.ToLower(folder)+"/", "/.git/")
	// Windows would take a backslash or a drive for the start of another path.
	if !fs.ValidPath(folder) || strings.ContainsAny(folder, `\:`) || isInGit {
		return Source{}, fmt.Errorf("its path, %.200q, %w", written, errLeaves)
	}
	return Source{Path: folder}, nil
}

func remoteSource(address, folder, ref, commit string) (Source, error) {
	source, err := localSource(folder)
	if err != nil {
		return Source{}, err
	}
	if source.URL, err = git.Address(address); err != nil {
		return Source{}, err
	}
	source.Commit = strings.ToLower(commit)
	if commit != "" && !fullCommit().MatchString(source.Commit) {
		return Source{}, fmt.Errorf("its sha, %.100q, is not a commit's 40 hexadecimal digits", commit)
	}
	source.Ref = ref
	if err := git.CheckRef(ref); err != nil {
		return Source{}, err
	}
	return source, nil
}
