package plugship

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/plugship/plugship/artifact/remote"
	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/project"
	"github.com/plugship/plugship/verify"
)

const (
	trustFile = "trust.toml"
	rootFile  = "trusted_root.json"
)

func (c *Client) configDir(scope verify.Scope) string {
	if scope == verify.System {
		return c.opts.SystemConfigDir
	}
	return c.opts.ConfigDir
}

// TrustFile is the policy file of the system, the user or the enclosing project.
func (c *Client) TrustFile(scope verify.Scope) (verify.File, error) {
	if scope == verify.Project {
		dir := cmp.Or(c.projectDir(), c.opts.Dir, ".")
		return trustFileIn(dir, project.TrustFile, scope), project.Contain(dir, project.TrustFile)
	} else if c.configDir(scope) == "" {
		return verify.File{}, errHomeless
	}
	return trustFileIn(c.configDir(scope), trustFile, scope), nil
}

func trustFileIn(dir, name string, scope verify.Scope) verify.File {
	return verify.File{Path: filepath.Join(dir, name), Scope: scope, Canonical: func(prefix string) (string, error) {
		// People write a trailing /* to mean what a prefix means anyway.
		ref, err := remote.ParsePrefix(strings.TrimSuffix(prefix, "/*"))
		if path, inLayout := strings.CutPrefix(prefix, "oci:"); err == nil && inLayout && ref.Layout != "" && !filepath.IsAbs(path) && scope == verify.Project {
			ref, err = remote.ParseReferenceIn(dir, prefix)
		}
		return resolved(ref.Origin()).Name(), err
	}}
}

// resolved follows the links in a layout's path.
func resolved(ref remote.Reference) remote.Reference {
	if ref.Layout != "" {
		if path, err := portable.Resolve(ref.Layout); err == nil {
			ref.Layout = path
		}
	}
	return ref
}

// demandFor leaves no way round a rule by another name: one in a layout answers both for where it came from and for where it is.
func demandFor(policy verify.Policy, ref remote.Reference) verify.Demand {
	return policy.For(ref.Origin().Name(), ref.Name(), resolved(ref).Name())
}

// Policy reads the rules of the system, the user and the enclosing project.
func (c *Client) Policy() (verify.Policy, error) { return c.policyIn(c.projectDir()) }

func (c *Client) policyIn(projectDir string) (policy verify.Policy, _ error) {
	files := []verify.File{trustFileIn(c.opts.SystemConfigDir, trustFile, verify.System)}
	if c.opts.ConfigDir != "" {
		files = append(files, trustFileIn(c.opts.ConfigDir, trustFile, verify.User))
	}
	if projectDir != "" {
		if err := project.Contain(projectDir, project.TrustFile); err != nil {
			return nil, err
		}
		files = append(files, trustFileIn(projectDir, project.TrustFile, verify.Project))
	}
	for _, file := range files {
		level, err := file.Load()
		if err != nil {
			return nil, err
		} else if len(level.Rules)+len(level.Denials) > 0 {
			policy = append(policy, level)
		}
	}
	return policy, nil
}

// RootOptions say where the Sigstore trust root comes from: the one installed by
// the administrator, else by the user, else [Options].TrustedRoot, else the public one.
func (c *Client) RootOptions() (verify.RootOptions, error) {
	root := verify.RootOptions{File: c.opts.TrustedRoot, CacheDir: filepath.Join(c.cache.Dir, "tuf"), Offline: c.opts.Offline}
	for _, dir := range []string{c.opts.SystemConfigDir, c.opts.ConfigDir} {
		installed := filepath.Join(dir, rootFile)
		if _, err := os.Stat(installed); dir == "" || errors.Is(err, os.ErrNotExist) {
			continue
		}
		// Another root could certify anyone as the identity that a rule names.
		if root.File != "" && !sameContent(root.File, installed) {
			return root, fault.New(fault.Untrusted, "%s is installed, and --trusted-root cannot take its place\n  to change it: plugship trust root --install FILE", installed)
		}
		root.File = installed
		break
	}
	return root, nil
}

func sameContent(a, b string) bool {
	first, errA := verify.RootOptions{File: a}.JSON()
	second, errB := verify.RootOptions{File: b}.JSON()
	return errA == nil && errB == nil && string(first) == string(second)
}

// InstallRoot checks a trusted_root.json and makes it that of the user or the system. It gives the installed path.
func (c *Client) InstallRoot(scope verify.Scope, file string) (string, error) {
	if scope == verify.Project {
		return "", fault.New(fault.Usage, "a trust root never comes from a project")
	} else if c.configDir(scope) == "" {
		return "", errHomeless
	}
	data, err := verify.RootOptions{File: file}.JSON()
	if err != nil {
		return "", err
	}
	path := filepath.Join(c.configDir(scope), rootFile)
	return path, atomicfile.WriteFile(path, data, atomicfile.Options{})
}
