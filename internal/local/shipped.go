package local

import (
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
func AsShipped(c *cache.Cache, dir string, limits plan.Limits, opts plugin.LoadOptions) (*release.Located, error) {
	// A pulled tree is all signed content, whatever ignore files came with it.
	if c.HoldsTree(dir) {
		return Folder(dir, opts)
	}
	p, err := plan.Outline(dir, plan.Options{Never: []string{c.Dir}, Limits: limits})
	if err != nil {
		return nil, err
	}
	found, err := Describe(p.Plugin, release.FromFolder)
	if err != nil {
		return nil, err
	}
	if !opts.Trusts(p.Root) {
		if err := p.Plugin.CheckHashes(); err != nil {
			return nil, err
		}
	}
	for _, finding := range p.Findings {
		found.Notes = append(found.Notes, "it cannot be pushed as it is: "+finding.String())
	}
	for _, file := range activeButLeftOut(p) {
		const format = "%s does not ship and is not shown, but it runs or connects if a client loads this folder"
		found.Notes = append(found.Notes, fmt.Sprintf(format, file))
	}
	return found, nil
}

// activeButLeftOut lists the files that declare an activity and do not ship. Without it, a folder
// from elsewhere could hide a hook from whoever inspects it, with one line in an ignore file.
func activeButLeftOut(p *plan.Plan) []string {
	whole, err := plugin.Open(p.Root)
	if err != nil {
		return nil
	}
	// A folder whose activities cannot be listed has a manifest that no client loads.
	activities, _ := whole.Activities()
	var files []string
	for _, activity := range activities {
		if _, err := fs.Stat(p.Plugin.FS(), activity.File); err != nil {
			files = append(files, activity.File)
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}
