package plan

import (
	"path"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/market"
	"github.com/plugship/plugship/plugin"
)

// define makes a plan of a folder into that of the plugin which an entry of a marketplace defines there.
// Several entries may share a folder, so each gets its own manifest, and only the parts that it names.
func (p *Plan) define(l plugin.Listing) error {
	p.leaveOut("the marketplace's entry takes its place", func(name string) bool {
		return plugin.IsManifest(name) || slices.Contains(market.Files, name)
	})
	manifest := File{Target: market.ManifestFile, Size: int64(len(l.Manifest)), content: string(l.Manifest)}
	at, _ := search(p.Files, manifest.Target)
	p.Files = slices.Insert(p.Files, at, manifest)
	if !l.NamesParts {
		return nil
	}
	for _, part := range l.Parts {
		if _, err := shippedFS(p.Files).Stat(part); err != nil && !strings.Contains(part, ":") {
			return fault.New(fault.Invalid, "the entry %.100q names %.200q, which is not in its folder", l.Name, part)
		}
	}
	unnamed, err := unnamedParts(plugin.New(shippedFS(p.Files), p.Root), l)
	if err != nil {
		return err
	}
	p.leaveOut("the marketplace's entry does not name it", func(name string) bool {
		isUnnamed := false
		for dir := name; dir != "." && !isUnnamed; dir = path.Dir(dir) {
			isUnnamed = unnamed[dir]
		}
		return isUnnamed && !isAtOrUnder(name, l.Parts)
	})
	return nil
}

// unnamedParts gives the files of parts and the folders of skills, but for those that are named.
func unnamedParts(whole *plugin.Plugin, l plugin.Listing) (map[string]bool, error) {
	components, err := whole.Components()
	if err != nil {
		return nil, err
	}
	// The settings can choose an agent, which may be one that is left out.
	unnamed := map[string]bool{"settings.json": true}
	for _, c := range components {
		unnamed[c.File] = true
	}
	activities, _ := whole.Activities()
	for _, a := range activities {
		mayBeNeeded := l.RunsPrograms && (a.Kind == plugin.AddsProgram || a.Kind == plugin.InstallsPackages)
		if !mayBeNeeded {
			unnamed[a.File] = true
		}
	}
	// Another entry's skills may lie anywhere.
	files, _ := whole.Files()
	for _, file := range files {
		if path.Base(file) == "SKILL.md" {
			unnamed[file] = true
			unnamed[path.Dir(file)] = true
		}
	}
	delete(unnamed, market.ManifestFile)
	for _, name := range l.Parts {
		delete(unnamed, name)
	}
	return unnamed, nil
}

func isAtOrUnder(name string, paths []string) bool {
	return slices.ContainsFunc(paths, func(p string) bool { return p == "." || strings.HasPrefix(name+"/", p+"/") })
}

// leaveOut also drops what was found wrong with a path that no longer ships.
func (p *Plan) leaveOut(reason string, isLeftOut func(name string) bool) {
	p.Files = slices.DeleteFunc(p.Files, func(f File) bool {
		if !isLeftOut(f.Target) {
			return false
		}
		p.Skipped = append(p.Skipped, plugin.Skipped{Path: f.Target, Reason: reason})
		return true
	})
	p.Findings = slices.DeleteFunc(p.Findings, func(f plugin.Finding) bool { return isLeftOut(f.File) })
}

// marketplaceFinding keeps a whole marketplace from going out as one plugin.
func marketplaceFinding() plugin.Finding {
	return plugin.Finding{
		Level:   plugin.Error,
		Rule:    "marketplace",
		File:    ".",
		Message: "is a marketplace, and not one of the plugins that it lists",
		Fix:     "add --all to take those, or name a plugin's folder; to ship it whole, --ignore its marketplace.json",
	}
}
