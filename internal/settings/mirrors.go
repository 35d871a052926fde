package settings

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/internal/tomlfile"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

const configVersion = 1

// A mirror redirects what lies under a prefix.
type mirror struct {
	prefix string
	to     ref.Reference
}

// Location is where a reference is read from: the mirror with the longest prefix, else its own place.
func (s *Settings) Location(r ref.Reference) (ref.Reference, error) {
	mirrors, err := s.mirrors()
	if err != nil || r.Layout != "" {
		return r, err
	}
	var best mirror
	for _, m := range mirrors {
		covers := m.prefix == verify.Everything || ref.Under(r.Name(), m.prefix)
		if covers && len(m.prefix) > len(best.prefix) {
			best = m
		}
	}
	if best.prefix == "" {
		return r, nil
	}
	return r.In(best.to)
}

// readMirrors reads the option, else config.toml of the user and then of the system.
func (s *Settings) readMirrors() ([]mirror, error) {
	if s.Mirror != "" {
		to, err := ref.ParsePrefix(s.Mirror)
		return []mirror{{verify.Everything, to}}, err
	}
	var all []mirror
	for _, dir := range []string{s.Config, s.SystemConfig} {
		mirrors, err := readMirrorsIn(dir)
		if err != nil {
			return nil, err
		}
		all = append(all, mirrors...)
	}
	return all, nil
}

func readMirrorsIn(dir string) ([]mirror, error) {
	if dir == "" {
		return nil, nil
	}
	path := filepath.Join(dir, "config.toml")
	data, err := text.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var config struct {
		Version int                           `toml:"version"`
		Mirrors []struct{ Prefix, To string } `toml:"mirror"`
	}
	if err := tomlfile.DecodeOwn(path, data, configVersion, &config); err != nil {
		return nil, err
	}
	var mirrors []mirror
	for _, written := range config.Mirrors {
		m, err := parseMirror(dir, strings.TrimSpace(written.Prefix), strings.TrimSpace(written.To))
		if err != nil {
			return nil, fault.New(fault.Invalid, "%s: %s", tomlfile.Place(path, data, written.Prefix), err)
		}
		mirrors = append(mirrors, m)
	}
	return mirrors, nil
}

func parseMirror(dir, prefix, to string) (mirror, error) {
	if prefix != verify.Everything {
		parsed, err := parsePrefix(prefix)
		if err != nil {
			return mirror{}, err
		}
		prefix = parsed.Name()
	}
	if ref.IsPath(to) {
		to = "oci:" + to
	}
	place, err := ref.ParsePrefix(to)
	// A layout's path is from the file's folder.
	if err == nil && place.Layout != "" {
		place, err = ref.ParseIn(dir, to)
	}
	return mirror{prefix, place}, err
}

// parsePrefix allows a last /*, which people write to mean what a prefix means anyway.
func parsePrefix(prefix string) (ref.Reference, error) {
	return ref.ParsePrefix(strings.TrimSuffix(prefix, "/*"))
}
