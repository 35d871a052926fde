package release

import (
	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/plugin"
	"github.com/plugship/plugship/verify"
)

// A Source says how a plugin was found.
type Source string

// The sources.
const (
	FromCache    Source = "cache"
	FromProject  Source = "project" // in the cache, by the enclosing project's lock
	FromLink     Source = "link"
	FromFolder   Source = "folder"
	FromPython   Source = "python"
	FromRegistry Source = "registry" // fetched only to be looked at
)

// Located is a plugin on disk.
type Located struct {
	Name       string            `json:"name"`
	Version    string            `json:"version"`
	Repository string            `json:"repository"`
	Reference  string            `json:"reference"` // REPO@DIGEST
	Digest     digest.Digest     `json:"digest"`
	Root       string            `json:"root"`
	Signers    []verify.Identity `json:"signers"` // those that were verified
	Source     Source            `json:"source"`

	SignerNames  verify.Names     `json:"signer_names,omitempty"` // what the rules call them
	Upstream     *verify.Upstream `json:"upstream,omitempty"`     // where a verified signer imported it from
	Distribution string           `json:"distribution,omitempty"` // the Python package that carries it
	Repaired     []cache.Damage   `json:"repaired,omitempty"`     // what a pull put right
	SetAside     []string         `json:"set_aside,omitempty"`    // where changed and added files were moved
	Notes        []string         `json:"notes,omitempty"`

	Plugin *plugin.Plugin `json:"-"`
	// DataKey names the plugin's data folder, if that is not the one of its repository or its root.
	DataKey string `json:"-"`
}

// InCache describes a cached release, and checks nothing.
func InCache(repository string, release cache.Release, root string) *Located {
	found := &Located{
		Name:       release.Name,
		Version:    release.Version,
		Repository: repository,
		Digest:     release.Digest,
		Root:       root,
		Signers:    release.Signers,
		Upstream:   release.Upstream,
		Source:     FromCache,
	}
	if repository != "" {
		found.Reference = repository + "@" + release.Digest.String()
	}
	return found
}

func installedAs(repository string, record cache.Release, tree *cache.Installed) *Located {
	found := InCache(repository, record, tree.Dir)
	found.Plugin = tree.Plugin()
	found.Repaired = tree.Repaired
	found.SetAside = tree.SetAside
	return found
}

// Located describes a release that was obtained.
func (r *Release) Located() *Located {
	found := installedAs(r.Request.Ref.Name(), r.record(), r.Tree)
	found.Notes = r.Notes
	found.SignerNames = r.Request.Demand.Names(found.Signers...)
	if r.Request.history().WasDamaged {
		found.Notes = append(found.Notes, "the cache's record of "+found.Repository+
			" was damaged, so a step back is noticed only from the releases that were still in the cache")
	}
	return found
}
