package market

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/jsonfile"
	"github.com/plugship/plugship/internal/portable"
)

// ManifestFile is where the manifest goes that is made from an entry.
const ManifestFile = ".claude-plugin/plugin.json"

// A Listing is a plugin's folder, with what a marketplace says of it. Without a marketplace, only Dir is set.
type Listing struct {
	Dir           string
	Name, Version string // the entry's

	// Manifest is set if the entry is the plugin's whole definition.
	Manifest []byte
	// NamesParts is set if that definition says which parts the plugin has. Parts has those that are paths.
	NamesParts bool
	Parts      []string
	// RunsPrograms is set if a hook or a server is among those parts.
	RunsPrograms bool

	Notes []string
	// Err says why the entry leads to no plugin.
	Err error
}

// partFields name a plugin's parts, or hold them.
var partFields = []string{
	"agents", "commands", "hooks", "lspServers", "mcpServers", "outputStyles", "rules", "skills", "themes",
}

// listingFields are about the entry, and are no part of a manifest.
var listingFields = []string{
	"category", "headers", "headersHelper", "metadata", "minClientVersions", "policy", "relevance", "source",
	"strict", "tags",
}

// In finds the entry's plugin in the repository whose files are at top. Manifests lists the files that can be one.
func (e Entry) In(top string, manifests []string) Listing {
	l := Listing{Dir: filepath.Join(top, filepath.FromSlash(e.Source.Path)), Name: e.Name, Version: e.Version}
	if err := checkFolder(top, l.Dir); err != nil {
		l.Err = fault.New(fault.Invalid, "%s: entry %.100q: its path, %.200q, %w", e.File, e.Name, e.Source.Path, err)
		return l
	}
	has := func(file string) bool {
		_, err := os.Lstat(filepath.Join(l.Dir, filepath.FromSlash(file)))
		return err == nil
	}
	fields := e.partFields()
	isLenient := e.Strict != nil && !*e.Strict
	// Claude Code takes a folder with only another client's manifest for one with none, as lenient entries expect.
	replacesManifest := len(fields) > 0 && isLenient && !has(ManifestFile)
	if !replacesManifest && slices.ContainsFunc(manifests, has) {
		l.Notes = e.noteUnused(fields)
		return l
	}
	l.Manifest = e.manifest()
	l.NamesParts = len(fields) > 0
	l.RunsPrograms = e.fields["hooks"] != nil || e.fields["mcpServers"] != nil || e.fields["lspServers"] != nil
	for _, field := range fields {
		l.Parts = append(l.Parts, e.paths(field)...)
	}
	return l
}

// partFields lists the fields in which the entry names parts.
func (e Entry) partFields() []string {
	return slices.DeleteFunc(slices.Clone(partFields), func(field string) bool { return e.fields[field] == nil })
}

func checkFolder(top, dir string) error {
	resolved, err := portable.Resolve(dir)
	root, _ := portable.Resolve(top)
	if err == nil && !portable.Inside(root, resolved) {
		return errLeaves
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return errNoFolder
	}
	return nil
}

// noteUnused names the parts that an entry adds to a plugin with a manifest of its own, whose files stay as they are.
func (e Entry) noteUnused(fields []string) []string {
	fields = slices.DeleteFunc(slices.Clone(fields), func(field string) bool {
		paths := e.paths(field)
		isElsewhere := func(p string) bool { return !strings.HasPrefix(p+"/", field+"/") }
		// What lies in the usual folder loads without the entry.
		return len(paths) > 0 && !slices.ContainsFunc(paths, isElsewhere)
	})
	if len(fields) == 0 {
		return nil
	}
	const format = "%s has a manifest of its own, so what its entry in %s says of %s is not in the release"
	return []string{fmt.Sprintf(format, e.Name, e.File, strings.Join(fields, " and "))}
}

// paths lists the files and folders that a field names, from the plugin's root.
func (e Entry) paths(field string) (paths []string) {
	var items []json.RawMessage
	if json.Unmarshal(e.fields[field], &items) != nil {
		items = []json.RawMessage{e.fields[field]}
	}
	// Commands may also be an object, in which each has a source.
	var commands map[string]struct{ Source json.RawMessage }
	if field == "commands" && json.Unmarshal(e.fields[field], &commands) == nil {
		for _, name := range slices.Sorted(maps.Keys(commands)) {
			items = append(items, commands[name].Source)
		}
	}
	for _, item := range items {
		var written string
		if json.Unmarshal(item, &written) == nil && written != "" {
			paths = append(paths, path.Clean(written))
		}
	}
	return paths
}

// manifest gives the entry as Claude Code's plugin.json. The same entry always gives the same bytes.
func (e Entry) manifest() []byte {
	fields := maps.Clone(e.fields)
	maps.DeleteFunc(fields, func(field string, _ json.RawMessage) bool { return slices.Contains(listingFields, field) })
	return jsonfile.Indented(fields)
}
