package publish

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/plugin"
	"github.com/plugship/plugship/ref"
)

// Drafted is one plugin of many, whether or not it is fit to ship.
type Drafted struct {
	Dir  string     // as it was found
	Plan *plan.Plan // nil if there is an error
	Err  error      // why it could not be planned
	// Entry names the marketplace's entry that defines the plugin, if one does. Several may share a Dir.
	Entry string
}

// DraftAll drafts every plugin that [PlanAll] would plan. A name that would stop [PushAll] is among the findings.
func DraftAll(
	ctx context.Context, dir string, exclude []string, opts plan.Options,
) ([]Drafted, []plugin.Skipped, error) {
	listings, skipped, err := discover(ctx, dir, exclude)
	if err != nil {
		return nil, skipped, err
	}
	plans, errs := plan.DraftListed(ctx, listings, opts)
	all := make([]Drafted, len(listings))
	// Any prefix serves, since only the last element of a repository depends on the plugin.
	names := namer{prefix: ref.Reference{Registry: "localhost", Repository: "plugins"}}
	for i, p := range plans {
		all[i] = Drafted{Dir: listings[i].Dir, Plan: p, Err: errs[i]}
		if listings[i].Manifest != nil {
			all[i].Entry = listings[i].Name
		}
		if errs[i] != nil {
			continue
		}
		manifest, err := p.Plugin.Manifest()
		if err != nil {
			// A manifest that does not load has a finding already, and no name.
			continue
		}
		if _, err := names.claim(p); err != nil {
			p.Findings = append(p.Findings, plugin.Finding{
				Level:   plugin.Error,
				Rule:    "repository-name",
				File:    cmp.Or(manifest.File, "."),
				Message: err.Error(),
				Fix:     nameRemedy,
			})
		}
	}
	return all, skipped, ctx.Err()
}

const nameRemedy = "rename the plugin, or leave it out with --exclude"

// A namer gives each plugin a repository of its own under a prefix.
type namer struct {
	prefix ref.Reference
	roots  map[ref.Reference]string
}

func (n *namer) claim(p *plan.Plan) (ref.Reference, error) {
	name, _ := p.Plugin.Name()
	to, err := n.prefix.Join(strings.ToLower(name))
	if err != nil {
		return to, err
	}
	if other, taken := n.roots[to]; taken {
		return to, fmt.Errorf("%s has the same name, %q", other, name)
	}
	if n.roots == nil {
		n.roots = map[ref.Reference]string{}
	}
	n.roots[to] = p.Root
	return to, nil
}
