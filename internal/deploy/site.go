package deploy

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/plugship/plugship/internal/git"
	"github.com/plugship/plugship/internal/jsonfile"
	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/lock"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/settings"
)

// A site is a [Site] with what follows from its place. It is for one goroutine.
type site struct {
	Site
	market   string // the marketplace's name, which is unique to the checkout
	now      string
	checkout git.Checkout // zero outside git, and for the user

	tracked func() map[string]bool // those of the clients' settings files that git tracks

	// These spare work that each plugin would repeat.
	resolved  map[string]string
	contained map[string]error
	others    map[string]map[Key]*Entry // the entries of other sites, by marketplace

	ignored          map[string]error // why a client ignores one of its settings files
	saved, savedNote []byte           // the record and the note, as they are on disk
}

func newSite(ctx context.Context, place Site) *site {
	s := &site{
		Site:      place,
		market:    marketName(place.Project),
		now:       time.Now().UTC().Format("2006-01-02T15:04:05.000Z"),
		resolved:  map[string]string{},
		contained: map[string]error{},
		others:    map[string]map[Key]*Entry{},
		ignored:   map[string]error{},
	}
	if s.Project != "" && exists(s.Project) {
		s.checkout = git.CheckoutAround(s.Project)
	}
	s.tracked = sync.OnceValue(func() map[string]bool { return s.findTracked(ctx) })
	return s
}

var (
	unsafeInMarketName = lazy.Regexp(`[^a-z0-9]+`)
	projectMarket      = lazy.Regexp(`^plugship-(?:[a-z0-9-]+-)?[0-9a-f]{10}$`)
	safeName           = lazy.Regexp(`^[A-Za-z0-9][\w.-]{0,127}$`)
)

// marketName has the project's name for people to read, and a hash of its path to tell checkouts apart.
func marketName(project string) string {
	if project == "" {
		return "plugship"
	}
	base := strings.ToLower(filepath.Base(project))
	base = unsafeInMarketName().ReplaceAllString(base, "-")
	readable := fmt.Sprintf("plugship-%.24s", strings.Trim(base, "-"))
	return fmt.Sprintf("%s-%.10s", strings.TrimRight(readable, "-"), jsonfile.Key(project))
}

// isSafe reports a name that can be both a folder's name and a command's argument.
func isSafe(name string) bool { return safeName().MatchString(name) && portable.CheckPath(name) == nil }

func marketsIn(dataDir string) string { return filepath.Join(dataDir, "markets") }

func (s *site) marketDir() string { return filepath.Join(marketsIn(s.DataDir), s.market) }

func (s *site) recordFile() string { return s.marketDir() + ".json" }

// pluginID is what the clients call a plugin of this marketplace.
func (s *site) pluginID(name string) string { return name + "@" + s.market }

// turn is held by whoever changes the site. The project's own lock would not do for one that is gone.
func (s *site) turn() lock.Lock {
	return lock.TransientFile(s.marketDir()+turnSuffix, "another plugship, which is deploying to "+s.market)
}

const turnSuffix = ".turn"

// hasWork is false for a site that has never had a client, and is to have none.
func (s *site) hasWork(job Job) bool {
	hasClients := func(p Plugin) bool { return len(p.Clients) > 0 }
	isInProject := func(name string) bool { return s.Project != "" && exists(filepath.Join(s.Project, name)) }
	hasTraces := exists(s.recordFile()) || isInProject(settings.DeployedFile) || isInProject(settings.PersonalFile)
	return hasTraces || slices.ContainsFunc(job.Plugins, hasClients)
}

// top is the top of the git checkout, or else the project's folder.
func (s *site) top() string {
	if s.checkout.Top != "" {
		return s.checkout.Top
	}
	return s.Project
}

// findTracked asks git only about the files that are there, and not at all if there are none.
func (s *site) findTracked(ctx context.Context) map[string]bool {
	if s.checkout.Top == "" {
		return nil
	}
	files := []string{s.noteFile()}
	for _, t := range s.tables() {
		files = appendNew(files, t.File)
	}
	isElsewhere := func(file string) bool { return !portable.Inside(s.checkout.Top, file) || !exists(file) }
	return s.checkout.Tracked(ctx, slices.DeleteFunc(files, isElsewhere))
}

// inFolder gives the path of a copy in a folder, with the folder's links followed.
// So two clients whose folders are linked to each other share one copy.
func (s *site) inFolder(parent, name string) string {
	resolved, isKnown := s.resolved[parent]
	if !isKnown {
		var err error
		if resolved, err = portable.Resolve(parent); err != nil {
			resolved = parent
		}
		s.resolved[parent] = resolved
	}
	return filepath.Join(resolved, name)
}

func (s *site) containOnce(path string) error {
	err, isKnown := s.contained[path]
	if !isKnown {
		err = s.contain(path)
		s.contained[path] = err
	}
	return err
}

// contain refuses a path of the checkout that a link leads out of it, or into .git.
// The user's own folders may be links to anywhere, even where the project is the user's home.
func (s *site) contain(path string) error {
	if s.Project == "" || portable.Inside(s.DataDir, path) {
		return nil
	}
	for _, root := range []string{s.Project, s.checkout.Top, s.checkout.MainTop} {
		if root != "" && portable.Inside(root, path) && !s.isInClientHome(root, path) {
			return settings.Contain(root, path)
		}
	}
	return nil
}

// isInClientHome reports a path that is the user's, although the checkout at root holds the user's home.
func (s *site) isInClientHome(root, path string) bool {
	return slices.ContainsFunc(clients, func(c client) bool {
		home := c.home(s)
		return portable.Inside(root, s.Home) && portable.Inside(home, path)
	})
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
