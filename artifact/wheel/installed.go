package wheel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plugin"
)

// A Distribution is an installed Python package that carries a plugin.
type Distribution struct {
	Name    string // normalised
	Version string
	Plugin  *plugin.Plugin
}

var separators = lazy.Regexp(`[-_.]+`)

// normalise gives the spelling by which pip compares the names of distributions (PEP 503).
func normalise(name string) string { return separators().ReplaceAllString(strings.ToLower(name), "-") }

// Installed lists the plugins that a Python interpreter's packages carry. A broken marker is an error.
func Installed(ctx context.Context, python string) (found []Distribution, err error) {
	folders, err := distInfoFolders(ctx, python)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(folders)) {
		distribution, err := readDistribution(name, folders[name])
		if errors.Is(err, fault.NotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		found = append(found, *distribution)
	}
	return found, nil
}

// Locate finds the plugin of one distribution, named as for pip.
func Locate(ctx context.Context, python, distribution string) (*Distribution, error) {
	folders, err := distInfoFolders(ctx, python)
	if err != nil {
		return nil, err
	}
	name := normalise(strings.TrimSpace(distribution))
	distInfo, ok := folders[name]
	if !ok {
		return nil, fault.New(fault.NotFound,
			"%s has no distribution %q; see those with plugins: plugship list --python %s",
			python, distribution, text.Word(python))
	}
	return readDistribution(name, distInfo)
}

// printSysPath is a Python program that writes each entry of sys.path after a NUL.
// It imports nothing that a file in the working folder could stand in for.
const printSysPath = `import sys; ` +
	`sys.stdout.buffer.write("\0".join(["", *sys.path]).encode("utf-8", "surrogateescape"))`

// sysPath gives the folders in which an interpreter looks for packages, in order.
func sysPath(ctx context.Context, python string) ([]string, error) {
	out, err := exec.CommandContext(ctx, python, "-c", printSysPath).Output()
	if err != nil {
		return nil, fault.Errorf(
			"cannot ask %s where its packages are: %w\n  name a Python 3 interpreter, such as .venv/bin/python",
			python, err)
	}
	// What comes before the first NUL is whatever the interpreter printed as it started.
	return strings.Split(string(out), "\x00")[1:], nil
}

// distInfoFolders gives the .dist-info folder of each distribution, by normalised name.
// The first on the path wins, as it does for an import.
func distInfoFolders(ctx context.Context, python string) (map[string]string, error) {
	sites, err := sysPath(ctx, python)
	if err != nil {
		return nil, err
	}
	folders := map[string]string{}
	for _, site := range sites {
		entries, _ := os.ReadDir(site) // The path may name zip files, and folders that do not exist.
		for _, entry := range entries {
			if !strings.HasSuffix(entry.Name(), distInfoSuffix) {
				continue
			}
			name, _ := parseDistInfoName(entry.Name())
			if _, seen := folders[name]; !seen {
				folders[name] = filepath.Join(site, entry.Name())
			}
		}
	}
	return folders, nil
}

// parseDistInfoName splits NAME-VERSION.dist-info, and normalises the name.
func parseDistInfoName(folder string) (name, version string) {
	name, version, _ = strings.Cut(strings.TrimSuffix(folder, distInfoSuffix), "-")
	return normalise(name), version
}

// readDistribution loads a distribution's plugin. Its error is [fault.NotFound] only if there is no marker.
func readDistribution(name, distInfo string) (*Distribution, error) {
	path := filepath.Join(distInfo, markerName)
	data, err := text.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fault.NotFound, "distribution %s carries no plugin: it has no %s", name, path)
	}
	if err != nil {
		return nil, err
	}
	p, err := openPlugin(filepath.Dir(distInfo), data)
	if errors.Is(err, fault.Tampered) {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if err != nil {
		// The cause is not wrapped, so that a missing manifest does not pass for a distribution without a plugin.
		return nil, fault.New(fault.Invalid, "%s: %s\n  install %s again", path, err, name)
	}
	_, version := parseDistInfoName(filepath.Base(distInfo))
	return &Distribution{Name: name, Version: version, Plugin: p}, nil
}

// openPlugin loads and checks the plugin that a marker points to. The site is the folder that holds the .dist-info.
func openPlugin(site string, markerJSON []byte) (*plugin.Plugin, error) {
	var m marker
	if err := json.Unmarshal(markerJSON, &m); err != nil {
		return nil, err
	}
	hasValidRoot := filepath.IsAbs(m.Root) || filepath.IsLocal(m.Root)
	if !hasValidRoot || len(m.Files) == 0 {
		return nil, errors.New("it needs files, and a root that is absolute or inside the packages' folder")
	}
	root, err := portable.Resolve(text.From(site, m.Root))
	if err != nil {
		return nil, err
	}
	p := plugin.Select(root, m.Files)
	for _, file := range m.Files {
		info, err := fs.Stat(p.FS(), file)
		if err != nil || !info.Mode().IsRegular() {
			return nil, fmt.Errorf("it lists %.300q, which is not a file in %s", file, root)
		}
	}
	if _, err := p.Manifest(); err != nil {
		return nil, err
	}
	return p, p.CheckHashes()
}
