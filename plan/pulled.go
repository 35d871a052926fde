package plan

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/jsonfile"
	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/portable"
)

// A pulledTree is a plugin in a cache. It is a finished plan, so the ignore files that came with it have no say.
type pulledTree struct{ files choice }

// An inventory is the part of a cache's record of a tree that names its files.
type inventory struct {
	Files []pulledFile `json:"files"`
}

type pulledFile struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
}

var treeName = lazy.Regexp(`^[0-9a-f]{64}$`)

// readPulledTree gives nil unless dir is trees/HEX of a cache, whose inventories/HEX.json lists its files.
// That layout is a documented format, so a caller need not say where its caches are.
func readPulledTree(dir string) (*pulledTree, error) {
	// A path that cannot be resolved is refused later with its cause.
	root, _ := portable.Resolve(dir)
	trees := filepath.Dir(root)
	name := filepath.Base(root)
	file := filepath.Join(filepath.Dir(trees), "inventories", name+".json")
	isTree := filepath.Base(trees) == "trees" && treeName().MatchString(name) && isRegularFile(file)
	if !isTree {
		return nil, nil
	}
	recorded, err := jsonfile.Read[inventory](file)
	if err != nil {
		return nil, fmt.Errorf("%w; pull the plugin again", err)
	}
	tree := &pulledTree{files: newChoice()}
	for _, f := range recorded.Files {
		if !filepath.IsLocal(f.Path) {
			continue
		}
		if !f.isIntact(root) {
			const format = "%s was changed or removed after the plugin was pulled; pull the plugin again"
			return nil, fmt.Errorf(format, f.Path)
		}
		tree.files.add(f.Path)
	}
	return tree, nil
}

func (f pulledFile) isIntact(root string) bool {
	name := filepath.Join(root, filepath.FromSlash(f.Path))
	if !isRegularFile(name) {
		return false
	}
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	sum, err := digest.SHA256.FromReader(file)
	return err == nil && sum.Encoded() == f.SHA256
}

// reason says why a path does not ship, or is empty. A server may have written beside itself.
func (t *pulledTree) reason(name string) string {
	if t.files.paths[name] || t.files.parents[name] {
		return ""
	}
	return "added after the plugin was pulled"
}
