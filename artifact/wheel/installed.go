package wheel

import (
	"cmp"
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

func normalise(name string) string { return separators().ReplaceAllString(strings.ToLower(name), "-") }

// Installed lists the plugins that a Python interpreter's packages carry. A broken marker is an error.
func Installed(ctx context.Context, python string) (found []Distribution, err error) {
	folders, err := infoFolders(ctx, python)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(folders)) {
		if d, err := read(name, folders[name]); err == nil {
			found = append(found, *d)
		} else if !errors.Is(err, fault.NotFound) {
			return nil, err
		}
	}
	return found, nil
}

// Locate finds the plugin of one distribution, named as for pip.
func Locate(ctx context.Context, python, distribution string) (*Distribution, error) {
	folders, err := infoFolders(ctx, python)
	if err != nil {
		return nil, err
	} else if name := normalise(strings.TrimSpace(distribution)); folders[name] != "" {
		return read(name, folders[name])
	}
	return nil, fault.New(fault.NotFound, "%s has no distribution %q; see those with plugins: plugship list --python %s", python, distribution, text.Word(python))
}

// infoFolders gives each distribution's .dist-info. The first on the path wins, as it does for an import.
func infoFolders(ctx context.Context, python string) (map[string]string, error) {
	// It imports nothing that a file in the working folder could stand in for.
	out, err := exec.CommandContext(ctx, python, "-c", `import sys; sys.stdout.buffer.write("\0".join(["", *sys.path]).encode("utf-8", "surrogateescape"))`).Output()
	if err != nil {
		return nil, fmt.Errorf("cannot ask %s where its packages are: %w\n  name a Python 3 interpreter, such as .venv/bin/python", python, err)
	}
	folders := map[string]string{}
	for _, site := range strings.Split(string(out), "\x00")[1:] {
		entries, _ := os.ReadDir(site)
		for _, entry := range entries {
			if stem, ok := strings.CutSuffix(entry.Name(), infoSuffix); ok {
				name, _, _ := strings.Cut(stem, "-")
				folders[normalise(name)] = cmp.Or(folders[normalise(name)], filepath.Join(site, entry.Name()))
			}
		}
	}
	return folders, nil
}

func read(name, info string) (*Distribution, error) {
	path := filepath.Join(info, markerName)
	data, err := text.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fault.NotFound, "distribution %s carries no plugin: it has no %s", name, path)
	} else if err != nil {
		return nil, err
	}
	p, err := open(filepath.Dir(info), data)
	if errors.Is(err, fault.Tampered) {
		return nil, fmt.Errorf("%s: %w", path, err)
	} else if err != nil {
		return nil, fault.New(fault.Invalid, "%s: %s\n  install %s again", path, err.Error(), name)
	}
	_, version, _ := strings.Cut(strings.TrimSuffix(filepath.Base(info), infoSuffix), "-")
	return &Distribution{name, version, p}, nil
}

func open(site string, data []byte) (*plugin.Plugin, error) {
	var m marker
	if err := json.Unmarshal(data, &m); err != nil {
		return nil, err
	} else if !filepath.IsAbs(m.Root) && !filepath.IsLocal(m.Root) || len(m.Files) == 0 {
		return nil, errors.New("it needs files, and a root that is absolute or inside the packages' folder")
	}
	root, err := portable.Resolve(text.From(site, m.Root))
	if err != nil {
		return nil, err
	}
	p := plugin.Select(root, m.Files)
	for _, file := range m.Files {
		if info, err := fs.Stat(p.FS(), file); err != nil || !info.Mode().IsRegular() {
			return nil, fmt.Errorf("it lists %.300q, which is not a file in %s", file, root)
		}
	}
	if _, err := p.Manifest(); err != nil {
		return nil, err
	}
	return p, p.CheckHashes()
}
