package local

import (
	"context"
	"fmt"
	"io/fs"
	"slices"

	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/plugin"
)

// AsShipped gives the plugin in a folder as a push would publish it, so that what is ignored is never shown.
// No trust policy applies to it. A path that cannot ship is a note, and no error.
func AsShipped(
	ctx context.Context, c *cache.Cache, dir string, files plan.Options, opts plugin.LoadOptions,
) (*Preview, error) {
	// A pulled tree is all signed content, whatever ignore files came with it.
	if c.HoldsTree(dir) {
		found, err := Folder(dir, opts)
		if err != nil {
			return nil, err
		}
		return &Preview{Located: found}, nil
	}
	files.Never = append(slices.Clip(files.Never), c.Dir)
	p, err := outlineWithManifest(ctx, dir, files)
	if err != nil {
		return nil, err
	}
	found, err := Describe(p.Plugin, release.FromFolder)
	if err != nil {
		return nil, err
	}
	preview := &Preview{Located: found}
	preview.Notes = append(preview.Notes, p.Notes...)
	for _, finding := range p.Findings {
		preview.Notes = append(preview.Notes, cannotBePushed+finding.String())
	}
	if !opts.Trusts(p.Root) {
		if err := preview.checkHashes(); err != nil {
			return nil, err
		}
	}
	preview.noteLeftOut()
	return preview, nil
}

const cannotBePushed = "it cannot be pushed as it is: "

// outlineWithManifest adds a manifest that is left out, with a note, since without it there is nothing to show.
func outlineWithManifest(ctx context.Context, dir string, files plan.Options) (*plan.Plan, error) {
	p, refusal := plan.Outline(ctx, dir, files)
	if refusal == nil {
		return p, nil
	}
	manifest := manifestOnDisk(dir)
	if manifest == "" {
		return nil, refusal
	}
	files.Include = append(slices.Clip(files.Include), manifest)
	p, err := plan.Outline(ctx, dir, files)
	if err != nil {
		return nil, refusal
	}
	p.Notes = append(p.Notes, cannotBePushed+manifest+" is left out, and is shown all the same; add it with --include")
	return p, nil
}

// manifestOnDisk gives the file that names the plugin in dir, or is empty.
func manifestOnDisk(dir string) string {
	root, err := plan.Root(dir)
	if err != nil {
		return ""
	}
	whole, err := plugin.Open(root)
	if err != nil {
		return ""
	}
	manifest, err := whole.Manifest()
	if err != nil {
		return ""
	}
	return manifest.File
}

// checkHashes accepts, with a note, hashes that hold for the folder on disk: what is left out was not tampered with.
func (p *Preview) checkHashes() error {
	mismatch := p.Plugin.CheckHashes()
	if mismatch == nil {
		return nil
	}
	whole, err := plugin.Open(p.Plugin.Root)
	holdsOnDisk := err == nil && whole.CheckHashes() == nil
	if !holdsOnDisk {
		return mismatch
	}
	p.Notes = append(p.Notes, cannotBePushed+"file_hashes holds for the folder, but not for what ships; "+
		"add what is left out with --include, or run plugship hash --write")
	return nil
}

// noteLeftOut names the activities and components of the folder that do not ship. Without it, a folder
// from elsewhere could hide a hook or a skill from whoever inspects it, with one line in an ignore file.
func (p *Preview) noteLeftOut() {
	whole, err := plugin.Open(p.Plugin.Root)
	if err != nil {
		return
	}
	// A folder in which these cannot be listed has a manifest that no client loads.
	activities, _ := whole.Activities()
	components, _ := whole.Components()
	for _, activity := range activities {
		p.noteIfLeftOut(activity.File, "it runs or connects")
	}
	for _, component := range components {
		p.noteIfLeftOut(component.File, fmt.Sprintf("it gives the %s %s", component.Kind, component.Name))
	}
	slices.Sort(p.LeftOut)
}

func (p *Preview) noteIfLeftOut(file, effect string) {
	_, err := fs.Stat(p.Plugin.FS(), file)
	ships := err == nil
	if ships || slices.Contains(p.LeftOut, file) {
		return
	}
	p.LeftOut = append(p.LeftOut, file)
	const format = "%s does not ship and is not shown, but %s if a client loads this folder"
	p.Notes = append(p.Notes, fmt.Sprintf(format, file, effect))
}
