// Package plan decides which files of a plugin folder ship.
//
// In a git checkout those do that git tracks or would add, as a plain checkout on
// Linux has them, and git must be installed to say so. Elsewhere the whole folder
// does, less litter and what .gitignore ignores. Both leave out what .plugshipignore
// lists. A [Plan] is a plain value that packing, pushing and attaching take.
package plan

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/parallel"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/plugin"
)

// Limits bound one plugin: MaxFiles (100,000 by default) and MaxSize (4 GiB unpacked by default).
type Limits = portable.Limits

// Options adjust a plan. The zero value ships the whole folder.
type Options struct {
	Include      []string // glob patterns from the root that only ever add files, ignored ones too
	Ignore       []string // patterns that leave files out, as last lines of the root's .plugshipignore would
	Minimal      bool     // start from the manifest and the components of its layout
	AllowSecrets []string // files, from the root, that ship although they look like secrets
	Never        []string // paths on disk that do not ship even from inside the root, such as an output
	Mute         []string // rules whose warnings are dropped
	Strict       bool     // let warnings stop [Build] too
	AllTracked   bool     // ship all that git tracks, whatever a .plugshipignore says
	Limits       Limits

	listing plugin.Listing
}

// A Plan lists what ships.
type Plan struct {
	Root     string           `json:"root"`
	Files    []File           `json:"files"` // sorted by target
	Skipped  []plugin.Skipped `json:"skipped"`
	Findings plugin.Findings  `json:"findings"`
	Notes    []string         `json:"notes,omitempty"` // such as on an ignore pattern that matches nothing

	// Plugin sees only the files that ship, with the bytes and modes that ship.
	Plugin *plugin.Plugin `json:"-"`
}

// A File is one file that ships. Read it with [File.WriteTo], since its source may have other line ends.
type File struct {
	Source     string `json:"source"` // on disk, with links followed
	Target     string `json:"target"` // in the plugin, slash-separated
	Size       int64  `json:"size"`
	Executable bool   `json:"executable"`

	// These undo what git did to the file at checkout.
	lineEnd lineEnd
	content string // if not empty, it ships in place of the source
}

// Build plans the plugin in dir, or that of the Python project in dir. If the
// plugin is not fit to ship, the error is a [*plugin.ValidationError].
func Build(dir string, opts Options) (*Plan, error) {
	return BuildContext(context.Background(), dir, opts)
}

// BuildContext is [Build] that stops, and ends its git processes, when the context ends.
func BuildContext(ctx context.Context, dir string, opts Options) (*Plan, error) {
	p, err := DraftContext(ctx, dir, opts)
	if err != nil {
		return nil, err
	}
	if err := p.Findings.Err(opts.Strict); err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return p, nil
}

// Draft is [Build] for a caller that shows the findings itself: errors among them stay in the plan.
func Draft(dir string, opts Options) (*Plan, error) {
	return DraftContext(context.Background(), dir, opts)
}

// DraftContext is [Draft] that stops, and ends its git processes, when the context ends.
func DraftContext(ctx context.Context, dir string, opts Options) (*Plan, error) {
	repos := repositories{ctx: ctx}
	defer repos.close()
	return draft(dir, opts, &repos)
}

// DraftEach is [Draft] for many folders at once, and reads each git repository only once.
// For each folder it gives a plan or an error. An ignore pattern need match in only one of them,
// so the first plan has the notes that hold for all, and the others have none.
func DraftEach(ctx context.Context, dirs []string, opts Options) ([]*Plan, []error) {
	listings := make([]plugin.Listing, len(dirs))
	for i, dir := range dirs {
		listings[i].Dir = dir
	}
	return DraftListed(ctx, listings, opts)
}

// DraftListed is [DraftEach] for what [plugin.Discover] has found. A plugin that an
// entry of a marketplace defines gets its manifest from there, and only the parts that it names.
func DraftListed(ctx context.Context, listings []plugin.Listing, opts Options) ([]*Plan, []error) {
	repos := repositories{ctx: ctx}
	defer repos.close()
	plans, errs := parallel.Map(ctx, 2*runtime.GOMAXPROCS(0), listings, func(l plugin.Listing) (*Plan, error) {
		if l.Err != nil {
			return nil, l.Err
		}
		own := opts
		own.listing = l
		return draft(l.Dir, own, &repos)
	})
	keepSharedNotes(plans)
	for i, p := range plans {
		if p != nil {
			p.Notes = append(p.Notes, listings[i].Notes...)
		}
	}
	return plans, errs
}

func keepSharedNotes(plans []*Plan) {
	made := slices.DeleteFunc(slices.Clone(plans), func(p *Plan) bool { return p == nil })
	if len(made) == 0 {
		return
	}
	first := made[0]
	for _, p := range made[1:] {
		first.Notes = slices.DeleteFunc(first.Notes, func(note string) bool { return !slices.Contains(p.Notes, note) })
		p.Notes = nil
	}
}

// Outline is [Draft] for a caller that only looks at the files. It neither validates the plugin nor
// searches for secrets, so its findings are only about the paths that cannot ship.
func Outline(ctx context.Context, dir string, opts Options) (*Plan, error) {
	repos := repositories{ctx: ctx}
	defer repos.close()
	return outline(dir, opts, &repos)
}

func outline(dir string, opts Options, repos *repositories) (*Plan, error) {
	src, err := findSource(dir, opts, repos)
	if err != nil {
		return nil, err
	}
	p, err := walk(src, opts, repos)
	if err != nil {
		return nil, err
	}
	if src.isDefined {
		if err := p.define(opts.listing); err != nil {
			return nil, err
		}
	}
	p.Plugin = plugin.New(shippedFS(p.Files), p.Root)
	if _, err := p.Plugin.Manifest(); !errors.Is(err, plugin.ErrNotFound) {
		return p, nil
	}
	// The folder is a plugin, so the files that ship can fail to be one only through what was refused or skipped.
	if err := p.Findings.Err(false); err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	var firstSkipped []string
	for _, skipped := range p.Skipped[:min(len(p.Skipped), 5)] {
		firstSkipped = append(firstSkipped, fmt.Sprintf("%s (%s)", skipped.Path, skipped.Reason))
	}
	const format = "%s: the files that make it a plugin are left out, so nothing would load: %s\n" +
		"  remove the ignore rule, or add them with --include"
	return nil, fault.Errorf(format, dir, strings.Join(firstSkipped, ", "))
}

func draft(dir string, opts Options, repos *repositories) (*Plan, error) {
	p, err := outline(dir, opts, repos)
	if err != nil {
		return nil, err
	}
	findings, err := p.Plugin.Validate()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	secrets, err := findSecrets(p, opts.AllowSecrets)
	if err != nil {
		return nil, err
	}
	// An entry that leads here says that this is a plugin, whatever else it lists.
	if opts.listing.Name == "" && p.Plugin.IsMarketplace() {
		p.Findings = append(p.Findings, marketplaceFinding())
	}
	p.Findings = append(p.Findings, secrets...)
	p.Findings = append(p.Findings, findings...)
	if p.Findings, err = p.Findings.Mute(opts.Mute...); err != nil {
		return nil, err
	}
	return p, nil
}

// Targets lists the paths that ship.
func (p *Plan) Targets() []string {
	targets := make([]string, len(p.Files))
	for i, f := range p.Files {
		targets[i] = f.Target
	}
	return targets
}

// Size is the number of bytes that ship.
func (p *Plan) Size() (size int64) {
	for _, f := range p.Files {
		size += f.Size
	}
	return size
}

// Without is the plan less the files at or under the given paths on disk, as with [Options].Never.
func (p *Plan) Without(paths ...string) *Plan {
	never := neverShipped(p.Root, paths)
	smaller := *p
	smaller.Files = slices.DeleteFunc(slices.Clone(p.Files), func(f File) bool { return never(f.Source) })
	smaller.Plugin = plugin.New(shippedFS(smaller.Files), p.Root)
	return &smaller
}

// neverShipped gives a test for whether a file is at or under one of paths. Only the paths
// inside root count: one that holds the root, as the cache does when a pulled plugin is
// pushed again, would otherwise exclude every file.
func neverShipped(root string, paths []string) func(source string) bool {
	var inside []string
	for _, path := range paths {
		if path == "" {
			continue
		}
		resolved, err := portable.Resolve(path)
		if err != nil {
			continue
		}
		if resolved != root && portable.Inside(root, resolved) {
			inside = append(inside, resolved)
		}
	}
	return func(source string) bool {
		return slices.ContainsFunc(inside, func(path string) bool { return portable.Inside(path, source) })
	}
}
