// Package plugship ships agent plugins through any OCI registry.
//
// A [Client] packs and signs a plan and pushes it, pulls and verifies a plugin into the cache,
// and locates it there. It refuses by default: a pull needs a signer, or an explicit word that
// none is wanted.
//
// Where a method takes a query, that is a plugin's name, NAME@VERSION, NAME@RANGE, a digest or a
// reference. Package [github.com/plugship/plugship/ref] has the grammar.
package plugship

import (
	"context"

	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/notice"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/internal/remote"
	"github.com/plugship/plugship/internal/settings"
	"github.com/plugship/plugship/plan"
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

// Advice is an error that has its Problem and its Remedy apart, for [errors.As].
// The remedy names the command's flags, which a program with its own interface may not want to show.
type Advice = fault.Advice

// RegistryOptions say how registries are reached: TLS, log-ins, a timeout and a log.
// The zero value uses HTTPS, but plain HTTP on loopback, with Docker's credentials and the proxy variables.
type RegistryOptions = remote.Options

// Progress is told of transfers, from many goroutines.
type Progress = remote.Progress

// Options set up a [Client]. The zero value behaves as the command does.
type Options struct {
	// CacheDir is by default $PLUGSHIP_CACHE, else plugship in the user's cache folder.
	CacheDir string
	// ConfigDir has the user's settings and trust policy. By default it is plugship in the user's config folder.
	ConfigDir string
	// SystemConfigDir has the administrator's. By default it is $PLUGSHIP_SYSTEM_CONFIG, else /etc/plugship.
	SystemConfigDir string
	// DataDir has plugins' data, links and deployed copies.
	// By default it is $PLUGSHIP_DATA, else plugship in the user's data folder.
	DataDir string
	// Dir is where the search for a project starts. By default it is the working folder.
	Dir string

	Registry    RegistryOptions
	Offline     bool   // open no connection: read the cache, layouts and bundles
	Mirror      string // read every registry reference from this prefix, layout or bundle
	TrustedRoot string // a Sigstore trusted_root.json, where none is installed
	Limits      plan.Limits

	Progress Progress
	// Notify, if set, hears what a person should know at once, such as that
	// a call is waiting for another process. It is called from many goroutines.
	Notify func(message string)
}

// A Client is safe for concurrent use. It reads trust policy anew for each call.
type Client struct {
	machine release.Machine
	notify  func(string)
}

// New opens no connection and writes nothing.
func New(opts Options) (*Client, error) {
	s, err := settings.New(settings.Options{
		Folders: settings.Folders{
			Cache:        opts.CacheDir,
			Config:       opts.ConfigDir,
			SystemConfig: opts.SystemConfigDir,
			Data:         opts.DataDir,
		},
		Dir:         opts.Dir,
		Mirror:      opts.Mirror,
		TrustedRoot: opts.TrustedRoot,
		Offline:     opts.Offline,
	})
	if err != nil {
		return nil, err
	}
	store, err := cache.Open(s.Cache)
	if err != nil {
		return nil, err
	}
	registries := remote.NewClient(opts.Registry)
	registries.Offline = opts.Offline
	registries.Progress = opts.Progress
	machine := release.Machine{Settings: s, Cache: store, Remote: registries, Limits: opts.Limits}
	return &Client{machine: machine, notify: opts.Notify}, nil
}

// Cache is the client's cache.
func (c *Client) Cache() *cache.Cache { return c.machine.Cache }

func (c *Client) listen(ctx context.Context) context.Context { return notice.Listen(ctx, c.notify) }

// withJob runs a verb under the policy and the names that count in the working folder.
func withJob[T any](ctx context.Context, c *Client, verb func(context.Context, *release.Job) (T, error)) (T, error) {
	ctx = c.listen(ctx)
	job, err := c.machine.Begin(ctx, c.machine.Settings.Checkout())
	if err != nil {
		var none T
		return none, err
	}
	defer job.Close()
	return verb(ctx, job)
}

// A Status says what became of one plugin.
type Status = release.Status

// The statuses.
const (
	Published  = release.Published  // a manifest or a tag was written
	Signed     = release.Signed     // it was there, and gained a signature
	Unchanged  = release.Unchanged  // there was nothing to do
	Skipped    = release.Skipped    // it is denied, and was left out
	Conflicted = release.Conflicted // its version is there with other content
	Failed     = release.Failed     // anything else went wrong
	Added      = release.Added      // it is new to the project, or to this checkout
	Updated    = release.Updated    // the project now locks another release of it
)
