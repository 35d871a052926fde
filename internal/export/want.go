package export

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/deploy"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/jsonfile"
	"github.com/plugship/plugship/internal/market"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/release"
)

// An export writes in these two folders, and nowhere else.
const (
	pluginsFolder = "plugins"
	marketFolder  = ".claude-plugin"
)

// A file is one that the marketplace should have.
type file struct {
	sha256     string
	executable bool
	source     string // on disk; empty for a generated file
	generated  []byte
}

func generated(content []byte) file {
	return file{sha256: digest.FromBytes(content).Encoded(), generated: content}
}

func (f file) content() ([]byte, error) {
	if f.source == "" {
		return f.generated, nil
	}
	return os.ReadFile(f.source)
}

// wanted is a whole marketplace.
type wanted struct {
	name    string
	plugins []*Plugin
	files   map[string]file // by slash-separated path from its top
	notes   []string
}

func wantMarketplace(name string, releases []*release.Release) (*wanted, error) {
	w := &wanted{name: name, files: map[string]file{}}
	m := market.Marketplace{Name: name, Owner: market.Owner{Name: name}}
	for _, r := range releases {
		entry, err := w.add(r)
		if err != nil {
			return nil, fault.About(r.Request.Ref, err)
		}
		m.Entries = append(m.Entries, entry)
	}
	// These keep the rules of the user's repository, and of the user's git, off the exported files.
	// They name no file of the user's, for which a filter may be what keeps a secret.
	exported := append([]string{"/.gitattributes", "/.gitignore"}, patternsUnder(pluginsFolder, w.files)...)
	w.files[pluginsFolder+"/.gitattributes"] = generated([]byte(keepBytes(exported...)))
	w.files[pluginsFolder+"/.gitignore"] = generated([]byte(keepFiles(pluginsFolder, w.files)))
	listing := keepBytes("/.gitattributes", "/"+path.Base(market.File), "/"+path.Base(recordFile))
	w.files[marketFolder+"/.gitattributes"] = generated([]byte(listing))
	w.files[market.File] = generated(jsonfile.Indented(m))
	return w, nil
}

func (w *wanted) add(r *release.Release) (market.Entry, error) {
	p := &Plugin{
		Name: r.Name(),
		// Clients update by version, so a release that has none gets one that changes with its files.
		Version:     cmp.Or(r.Version(), "0.0.0+sha"+r.Top.Digest.Encoded()[:12]),
		Source:      r.Request.Ref.Origin().String(),
		Digest:      r.Top.Digest,
		Verified:    len(r.Signers()) > 0,
		Signers:     r.Signers(),
		SignerNames: r.Request.Demand.Names(r.Signers()...),
	}
	signed := deploy.Plugin{
		Origin: deploy.Origin{Release: cache.Release{Version: p.Version}},
		Name:   p.Name,
		Files:  deploy.FilesOf(r.Tree.Tree),
		View:   r.Tree.Plugin(),
	}
	standalone, err := deploy.StandAlone(signed, w.name)
	if err != nil {
		return market.Entry{}, err
	}
	files, err := filesOf(p, signed.Files, standalone.Manifests)
	if err != nil {
		return market.Entry{}, err
	}
	folder := path.Join(pluginsFolder, p.Name)
	for name, f := range files {
		w.files[path.Join(folder, name)] = f
	}

	p.Unloaded = standalone.Unloaded
	w.plugins = append(w.plugins, p)
	w.notes = slices.Concat(w.notes, r.Notes, standalone.Notes)
	for _, client := range slices.Sorted(maps.Keys(p.Unloaded)) {
		w.notes = append(w.notes, fmt.Sprintf("%q will not load these parts of %s: %s",
			client, p.Name, strings.Join(p.Unloaded[client], ", ")))
	}
	entry := market.Entry{Name: p.Name, Source: market.Source{Path: folder}, Version: p.Version}
	if m, err := signed.View.Manifest(); err == nil {
		// Copilot allows no longer description.
		entry.Description = fmt.Sprintf("%.1024s", m.Description)
	}
	return entry, nil
}

// filesOf gives a plugin's files as they are exported, and notes in p those that are not as they were signed.
func filesOf(p *Plugin, signed []deploy.File, manifests map[string][]byte) (map[string]file, error) {
	files := map[string]file{}
	for _, f := range signed {
		files[f.Target] = file{sha256: f.SHA256, executable: f.Executable, source: f.Source}
	}
	for name, content := range manifests {
		isItsFolder := func(f deploy.File) bool { return portable.Fold(f.Target) == portable.Fold(path.Dir(name)) }
		if slices.ContainsFunc(signed, isItsFolder) {
			return nil, fmt.Errorf("its file %s stands where the clients need a folder", path.Dir(name))
		}
		if _, isSigned := files[name]; isSigned {
			p.Rewritten = append(p.Rewritten, name)
		} else {
			p.Generated = append(p.Generated, name)
		}
		files[name] = generated(content)
	}
	overruled, err := overruleGit(files)
	p.Rewritten = append(p.Rewritten, overruled...)
	slices.Sort(p.Generated)
	slices.Sort(p.Rewritten)
	return files, err
}

// pluginOf names the plugin that a path of the marketplace belongs to, if there is one.
func pluginOf(name string) string {
	elements := strings.SplitN(name, "/", 3)
	if len(elements) < 3 || elements[0] != pluginsFolder {
		return ""
	}
	return elements[1]
}
