package remote

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/ref"
)

// A Session is one job's view of its repositories. What it writes to a layout
// becomes visible all at once, at Commit. It is safe for concurrent use.
type Session struct {
	client *Client

	mu           sync.Mutex
	layouts      map[string]*Layout
	repositories map[ref.Reference]Repository
}

// Session starts a job. Close it when the job is done.
func (c *Client) Session() *Session {
	return &Session{client: c, layouts: map[string]*Layout{}, repositories: map[ref.Reference]Repository{}}
}

// Offline reports a session that reaches only layouts and bundles.
func (s *Session) Offline() bool { return s.client.Offline }

// Open gives the repository that a reference names, which need not exist yet.
func (s *Session) Open(r ref.Reference) (Repository, error) {
	if r.Layout != "" {
		layout, err := s.Layout(r.Layout)
		if err != nil {
			return nil, err
		}
		return layout.Repository(r.Repository), nil
	}
	if s.Offline() {
		return nil, fault.New(fault.Usage, "%s is in a registry, which cannot be reached offline", r)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if repo, opened := s.repositories[r.Bare()]; opened {
		return repo, nil
	}
	repo, err := s.client.repository(r)
	if err != nil {
		return nil, err
	}
	s.repositories[r.Bare()] = repo
	return repo, nil
}

// OpenToWrite is [Session.Open] for a repository that will be written, so that one token serves reads and writes.
func (s *Session) OpenToWrite(r ref.Reference) (Repository, error) {
	repo, err := s.Open(r)
	if inRegistry, ok := repo.(*registryRepository); ok {
		inRegistry.writes.Store(true)
	}
	return repo, err
}

// Layout gives the layout or bundle at an absolute path, which need not exist yet.
func (s *Session) Layout(path string) (*Layout, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if layout, opened := s.layouts[path]; opened {
		return layout, nil
	}
	layout, err := OpenLayout(path)
	if err != nil {
		return nil, err
	}
	s.layouts[path] = layout
	return layout, nil
}

// WholeLayout gives the path of the bundle or layout that an argument names, if it names no release in it.
func WholeLayout(argument string) (path string, ok bool) {
	r, err := ref.ParsePrefix(argument)
	if err != nil || !r.IsWholeLayout() {
		return "", false
	}
	return r.Layout, r.IsBundle() || strings.HasPrefix(argument, "oci:") || HasLayout(r.Layout)
}

// Releases lists every release in the layout or bundle at an absolute path. There is at least one.
func (s *Session) Releases(path string) ([]ref.Reference, error) {
	layout, err := s.Layout(path)
	if err != nil {
		return nil, err
	}
	releases, err := layout.References()
	if err == nil && len(releases) == 0 {
		return nil, fault.New(fault.NotFound, "%s holds no named release", path)
	}
	return releases, err
}

// Commit publishes what the session has written to layouts and bundles.
func (s *Session) Commit(ctx context.Context) error {
	var errs []error
	for _, layout := range s.layouts {
		errs = append(errs, layout.commit(ctx))
	}
	return errors.Join(errs...)
}

// Close drops whatever is not committed.
func (s *Session) Close() {
	for _, layout := range s.layouts {
		layout.Close()
	}
}
