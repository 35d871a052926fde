// Package settings reads and writes what a machine knows apart from its cache: its folders, trust
// policy, trust root, mirrors and links, and which checkouts the user has synced.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
)

// ErrNoHome says that there is nowhere to keep the user's files.
var ErrNoHome = errors.New("there is no home folder for plugship's settings and data; set HOME")

// Folders are where plugship keeps things. Config and Data are empty for a user with no home.
type Folders struct {
	Cache        string
	Config       string // the user's
	SystemConfig string // the administrator's
	Data         string
}

// Options are what a caller may set in place of the defaults and the files.
type Options struct {
	Folders
	Dir         string // where the search for a project starts
	Mirror      string
	TrustedRoot string
	Offline     bool
}

// Settings are safe for concurrent use. They read trust policy anew each time that it is asked for.
type Settings struct {
	Options
	mirrors func() ([]mirror, error)
}

// New fills in the default folders. It reads no file.
func New(opts Options) (*Settings, error) {
	opts.Dir = cmp.Or(opts.Dir, ".")
	opts.SystemConfig = cmp.Or(opts.SystemConfig, os.Getenv("PLUGSHIP_SYSTEM_CONFIG"), systemConfigDir())
	opts.Config = cmp.Or(opts.Config, userConfigDir())

	opts.Cache = cmp.Or(opts.Cache, os.Getenv("PLUGSHIP_CACHE"))
	if opts.Cache == "" {
		userCache, err := os.UserCacheDir()
		if err != nil {
			return nil, fmt.Errorf("there is no place for the cache (%w); name one with --cache or PLUGSHIP_CACHE", err)
		}
		opts.Cache = filepath.Join(userCache, "plugship")
	}

	// Clients are given paths in the data folder, and start from other working folders.
	opts.Data = cmp.Or(opts.Data, os.Getenv("PLUGSHIP_DATA"), userDataDir())
	if opts.Data != "" {
		var err error
		if opts.Data, err = filepath.Abs(opts.Data); err != nil {
			return nil, err
		}
	}
	s := &Settings{Options: opts}
	s.mirrors = sync.OnceValues(s.readMirrors)
	return s, nil
}

func systemConfigDir() string {
	if runtime.GOOS == "windows" {
		return filepath.Join(cmp.Or(os.Getenv("ProgramData"), `C:\ProgramData`), "plugship")
	}
	return "/etc/plugship"
}

func userConfigDir() string {
	dir, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "plugship")
}

func userDataDir() string {
	if xdg := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(xdg) {
		return filepath.Join(xdg, "plugship")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	if runtime.GOOS == "windows" || runtime.GOOS == "darwin" {
		return filepath.Join(userConfigDir(), "data")
	}
	return filepath.Join(home, ".local", "share", "plugship")
}
