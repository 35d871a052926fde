package plugin

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"

	"github.com/plugship/plugship/internal/market"
	"github.com/plugship/plugship/internal/portable"
)

// A Listing is a plugin's Dir, with the Name that a marketplace gives it. It has a Manifest if
// its entry there is its whole definition, and an Err if that entry leads to no plugin.
type Listing = market.Listing

// ManifestFiles lists the places of a manifest, from a plugin's root.
func ManifestFiles() []string { return slices.Concat(mainManifests, sideManifests) }

// marketplaceIn gives nil for a folder that has none.
func marketplaceIn(dir string) *market.Marketplace {
	root, _ := portable.Resolve(dir)
	m, err := market.Read(folder(root))
	if errors.Is(err, market.ErrNone) {
		return nil
	}
	return m
}

// IsMarketplace reports a folder that lists plugins, and is not one of them.
func (p *Plugin) IsMarketplace() bool {
	m, err := market.Read(p.fsys)
	if err != nil {
		return false
	}
	name, _ := p.Name()
	isSound := func(e market.Entry) bool { return e.Err == nil }
	// An entry with no manifest to go by is the only definition of its plugin, even at the top.
	manifest, err := p.Manifest()
	hasManifest := err != nil || manifest.File != ""
	isOnlyEntry := len(m.Entries) == 1
	isListed := m.ListsTop(name) && (hasManifest || isOnlyEntry)
	// A plugin may come with a list of others that are all elsewhere.
	isLocal := func(e market.Entry) bool { return e.Source.IsLocal() }
	isPlugin := slices.ContainsFunc(mainManifests, p.isPresent) && !slices.ContainsFunc(m.Entries, isLocal)
	return slices.ContainsFunc(m.Entries, isSound) && !isListed && !isPlugin
}

// addMarketplace takes each plugin that is listed, or says why not.
func (d *Discovery) addMarketplace(dir string, m *market.Marketplace) error {
	var inside Discovery
	top, notPlugin := Open(dir)
	if notPlugin != nil || top.mayHoldPlugins() {
		if err := inside.search(dir); err != nil {
			return err
		}
	}
	var folders []string
	for _, e := range m.Entries {
		place := filepath.Join(dir, cmp.Or(filepath.Base(e.Name), e.File))
		switch {
		case e.Err != nil:
			d.Plugins = append(d.Plugins, Listing{Dir: place, Name: e.Name, Err: e.Err})
		case e.Source.IsLocal():
			l := e.In(dir, ManifestFiles())
			d.add(l)
			folders = append(folders, l.Dir)
		case e.Source.Other != "":
			d.skipEntry(e, "its source in "+e.File+" is of the type "+e.Source.Other)
		default:
			d.skipEntry(e, "it is in another repository, which an import of this marketplace follows")
		}
	}
	isListed := func(found string) bool {
		return slices.ContainsFunc(folders, func(listed string) bool { return portable.Inside(listed, found) })
	}
	switch {
	case notPlugin != nil:
	case isListed(filepath.Clean(dir)):
	case top.IsMarketplace():
		d.skip(dir, "it is a marketplace, so only the plugins that it lists are taken")
	default:
		// Its entry names it by the address of its own repository.
		d.add(Listing{Dir: dir})
	}
	for _, l := range inside.Plugins {
		if !isListed(l.Dir) {
			d.add(l)
		}
	}
	d.Skipped = append(d.Skipped, slices.DeleteFunc(inside.Skipped, func(s Skipped) bool {
		return isListed(s.Path) || holdsMarketFile(s.Path, dir)
	})...)
	return nil
}

func (d *Discovery) skipEntry(e market.Entry, reason string) {
	d.Skipped = append(d.Skipped, Skipped{Path: e.Name, Reason: reason, IsEntry: true})
}

func holdsMarketFile(folder, top string) bool {
	return slices.ContainsFunc(market.Files, func(file string) bool {
		return portable.Inside(folder, filepath.Join(top, filepath.FromSlash(file)))
	})
}
