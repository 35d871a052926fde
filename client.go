// Package plugship ships agent plugins through any OCI registry.
//
// A [Client] joins the packages below it: it packs and signs a plan and pushes
// it, pulls and verifies a plugin into the cache, and locates it there. It alone
// applies trust policy, and it refuses by default: a pull needs a signer, or an
// explicit word that none is wanted.
package plugship

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/plugship/plugship/artifact/remote"
	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/project"
	"github.com/plugship/plugship/verify"
)

// The kinds of error, for [errors.Is]. An error of none of them is a plain failure, "could not check" among them.
var (
	ErrNotFound  = fault.NotFound  // no such plugin, tag or file
	ErrInvalid   = fault.Invalid   // a document breaks its format
	ErrTampered  = fault.Tampered  // content is not what its digest or its inventory says
	ErrUntrusted = fault.Untrusted // refused by trust policy
	ErrConflict  = fault.Conflict  // a version is already published with other content
	ErrUsage     = fault.Usage     // an argument is malformed
)

// Options set up a [Client]. The zero value behaves as the command does.
type Options struct {
	CacheDir        string // by default $PLUGSHIP_CACHE, else plugship in the user's cache folder
	ConfigDir       string // the user's settings and trust policy; by default plugship in the user's config folder
	SystemConfigDir string // the administrator's; by default $PLUGSHIP_SYSTEM_CONFIG, else /etc/plugship
	DataDir         string // plugin data, links and deployed copies; by default $PLUGSHIP_DATA, else plugship in the user's data folder
	Dir             string // where the search for a project starts; by default the working folder

	Registry    remote.Options
	Offline     bool   // open no connection: read the cache, layouts and bundles
	Mirror      string // read every registry reference from this prefix, layout or bundle
	TrustedRoot string // a Sigstore trusted_root.json, where none is installed
	Limits      plan.Limits
	Progress    Progress
}

// A Client is safe for concurrent use. It reads trust policy anew for each call.
type Client struct {
	opts     Options
	cache    *cache.Cache
	registry *remote.Client
	mirrors  func() ([]mirrorSetting, error)
}

// New opens no connection and writes nothing.
func New(opts Options) (c *Client, err error) {
	userCache, noCache := os.UserCacheDir()
	userConfig, noConfig := os.UserConfigDir()
	if opts.CacheDir = cmp.Or(opts.CacheDir, os.Getenv("PLUGSHIP_CACHE")); opts.CacheDir == "" && noCache != nil {
		return nil, fmt.Errorf("there is no place for the cache (%w); name one with --cache or PLUGSHIP_CACHE", noCache)
	} else if noConfig == nil {
		opts.ConfigDir = cmp.Or(opts.ConfigDir, filepath.Join(userConfig, "plugship"))
	}
	opts.SystemConfigDir = cmp.Or(opts.SystemConfigDir, os.Getenv("PLUGSHIP_SYSTEM_CONFIG"), systemConfigDir())
	if opts.DataDir = cmp.Or(opts.DataDir, os.Getenv("PLUGSHIP_DATA"), userDataDir(userConfig)); opts.DataDir != "" {
		if opts.DataDir, err = filepath.Abs(opts.DataDir); err != nil {
			return nil, err
		}
	}
	c = &Client{opts: opts, registry: remote.NewClient(opts.Registry)}
	c.mirrors = sync.OnceValues(c.readMirrors)
	c.cache, err = cache.Open(cmp.Or(opts.CacheDir, filepath.Join(userCache, "plugship")))
	return c, err
}

func systemConfigDir() string {
	if runtime.GOOS == "windows" {
		return filepath.Join(cmp.Or(os.Getenv("ProgramData"), `C:\ProgramData`), "plugship")
	}
	return "/etc/plugship"
}

// userDataDir is empty where the user has no home.
func userDataDir(userConfig string) string {
	home, homeless := os.UserHomeDir()
	switch xdg := os.Getenv("XDG_DATA_HOME"); {
	case filepath.IsAbs(xdg):
		return filepath.Join(xdg, "plugship")
	case homeless != nil:
		return ""
	case runtime.GOOS == "windows" || runtime.GOOS == "darwin":
		return filepath.Join(userConfig, "plugship", "data")
	}
	return filepath.Join(home, ".local", "share", "plugship")
}

var errHomeless = errors.New("there is no home folder for plugship's settings and data; set HOME")

// Cache is the client's cache.
func (c *Client) Cache() *cache.Cache { return c.cache }

func (c *Client) projectDir() string { return project.Find(cmp.Or(c.opts.Dir, ".")) }

// A job is what the steps of one call share.
type job struct {
	*Client
	session *remote.Session
	policy  verify.Policy
	root    verify.RootSource
}

// begin starts a job that judges what it reads.
func (c *Client) begin() (*job, error) {
	policy, err := c.Policy()
	if err != nil {
		return nil, err
	}
	root, err := c.RootOptions()
	return &job{c, c.registry.Session(), policy, root.Source()}, err
}

// open gives the repository that ref itself names.
func (c *Client) open(session *remote.Session, ref remote.Reference) (remote.Repository, error) {
	if c.opts.Offline && ref.Layout == "" {
		return nil, fault.New(fault.Usage, "%s is in a registry, which cannot be reached offline", ref)
	}
	return session.Open(ref)
}

// How much is done at once.
const (
	parallelPlugins = 48
	parallelBlobs   = 8
)

// each calls do for every index, several at once, and lets all of them finish.
func each(ctx context.Context, n, atOnce int, do func(i int) error) []error {
	errs := make([]error, n)
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range n {
		group.Go(func() error {
			if errs[i] = ctx.Err(); errs[i] == nil {
				errs[i] = do(i)
			}
			return nil
		})
	}
	_ = group.Wait()
	return errs
}

// about names the subject of an error, unless its message starts with it.
func about(ref remote.Reference, err error) error {
	if err == nil || strings.HasPrefix(err.Error(), ref.Name()) {
		return err
	}
	return fmt.Errorf("%s: %w", ref, err)
}
