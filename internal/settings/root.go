package settings

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/verify"
)

const rootFile = "trusted_root.json"

// Root says where the Sigstore trust root comes from: the one installed by the
// administrator, else by the user, else the option, else the public one.
func (s *Settings) Root() (verify.RootOptions, error) {
	root := verify.RootOptions{File: s.TrustedRoot, CacheDir: filepath.Join(s.Cache, "tuf"), Offline: s.Offline}
	installed := s.installedRoot()
	if installed == "" {
		return root, nil
	}
	// Another root could certify anyone as the identity that a rule names.
	if root.File != "" && !sameRoot(root.File, installed) {
		return root, fault.Advise(
			fault.New(fault.Untrusted, "%s is installed, and --trusted-root cannot take its place", installed),
			"to change it: plugship trust root --install FILE")
	}
	root.File = installed
	return root, nil
}

func (s *Settings) installedRoot() string {
	for _, dir := range []string{s.SystemConfig, s.Config} {
		path := filepath.Join(dir, rootFile)
		// A root that cannot be read is still the installed one, and then nothing keyless verifies.
		if _, err := os.Stat(path); dir != "" && !errors.Is(err, fs.ErrNotExist) {
			return path
		}
	}
	return ""
}

func sameRoot(a, b string) bool {
	first, errA := verify.RootOptions{File: a}.JSON()
	second, errB := verify.RootOptions{File: b}.JSON()
	return errA == nil && errB == nil && bytes.Equal(first, second)
}

// InstallRoot checks a trusted_root.json and makes it that of the user or the system. It gives the installed path.
func (s *Settings) InstallRoot(scope verify.Scope, file string) (string, error) {
	if scope == verify.Project {
		return "", fault.New(fault.Usage, "a trust root never comes from a project")
	}
	dir, err := s.configDir(scope)
	if err != nil {
		return "", err
	}
	data, err := verify.RootOptions{File: file}.JSON()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, rootFile)
	return path, atomicfile.WriteFile(path, data, atomicfile.Options{})
}

func (s *Settings) configDir(scope verify.Scope) (string, error) {
	if scope == verify.System {
		return s.SystemConfig, nil
	}
	if scope == verify.Entries {
		return "", fault.New(fault.Usage, "%s holds only rules, and no denial or trust root", ProjectFile)
	}
	if s.Config == "" {
		return "", ErrNoHome
	}
	return s.Config, nil
}
