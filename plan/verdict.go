package plan

import (
	"cmp"
	"fmt"
	"slices"
)

// A verdict says whether a place ships. What is in a folder starts from the folder's.
type verdict struct {
	included bool   // whether an include pattern matches it, so that it ships whatever else is said
	minimum  bool   // whether it is in the part that the plan starts from, which is all unless that is minimal
	whole    bool   // whether that part ships whatever the ignore files say
	ignored  string // why it is left out
	stray    string // why it is left out unless git tracks it
}

// reason says why the place does not ship, although something chosen inside it may. Otherwise it is empty.
func (v verdict) reason() string {
	if v.included {
		return ""
	}
	if !v.minimum {
		return "not the manifest, a component or an included file"
	}
	return v.ignored
}

func (w *walker) verdictAtTop() verdict {
	return verdict{
		included: w.included.paths["."],
		minimum:  !w.minimal || w.minimum.paths["."] || w.needed.paths["."],
		whole:    w.shipsMinimumWhole() && w.minimum.paths["."],
	}
}

// shipsMinimumWhole is false in a checkout, where a minimal plan only narrows what git holds.
// Otherwise one commit would have many digests.
func (w *walker) shipsMinimumWhole() bool { return w.isPython || w.top.repo == nil }

// leadsToChosen reports a folder that the walk must enter although it is left out itself.
func (w *walker) leadsToChosen(at place) bool {
	leadsToMinimum := w.minimum.parents[at.target] || w.needed.parents[at.target]
	return w.included.parents[at.target] || (leadsToMinimum && at.ignored == "")
}

// judge gives the verdict on a place, where entry is what its folder holds before any link is followed.
// The rules are applied to the target of a link too, so that a link cannot ship an ignored file.
func (w *walker) judge(inherited verdict, at place, entry *node) (verdict, error) {
	v, err := w.refine(inherited, at.target, entry, at.node)
	leadsElsewhereInPlugin := at.isLinked() && at.node.inside != ""
	if err != nil || v.included || v.whole || v.ignored != "" || !leadsElsewhereInPlugin {
		return v, err
	}
	actual, err := w.judgeWhereItLies(at.node)
	if !actual.included && actual.ignored != "" {
		v.ignored = fmt.Sprintf("leads to %s: %s", at.node.inside, actual.ignored)
	}
	return v, err
}

// judgeWhereItLies gives the verdict on a node of the plugin under its own path.
// The walk may not have reached it, so each folder on the way is entered here.
func (w *walker) judgeWhereItLies(n *node) (verdict, error) {
	var way []*node
	for ; n.inside != "."; n = n.parent {
		way = append(way, n)
	}
	v := w.verdictAtTop()
	for _, step := range slices.Backward(way) {
		err := w.ignores.enter(step.parent.inside, step.parent)
		if err != nil {
			return v, err
		}
		if v, err = w.refine(v, step.inside, step, step); err != nil {
			return v, err
		}
	}
	return v, nil
}

// refine turns a folder's verdict into that of its entry, which has that path and stands for target.
func (w *walker) refine(v verdict, name string, entry, target *node) (verdict, error) {
	v.included = v.included || w.included.paths[name]
	v.minimum = v.minimum || w.minimum.paths[name] || w.needed.paths[name]
	v.whole = v.whole || (w.shipsMinimumWhole() && w.minimum.paths[name])
	if v.included || v.ignored != "" {
		return v, nil
	}
	if w.shipsAllTracked && entry.tracked {
		v.ignored = w.ignores.given.reason(name, target.isFolder())
		return v, nil
	}
	if w.pulled != nil {
		v.ignored = cmp.Or(w.pulled.reason(name), w.ignores.given.reason(name, target.isFolder()))
		return v, nil
	}
	leadsToWhole := w.shipsMinimumWhole() && w.minimum.parents[name]
	if v.whole || leadsToWhole {
		v.ignored = w.ignores.given.reason(name, target.isFolder())
		return v, nil
	}
	mayShip := v.minimum || w.minimum.parents[name] || w.needed.parents[name]
	if entry.tracked && mayShip {
		w.ignores.checkLocalRules(name, target.isFolder())
	}
	v.stray = cmp.Or(v.stray, strayReason(name, target))
	if !entry.tracked {
		v.ignored = v.stray
	}
	v.ignored = cmp.Or(v.ignored, w.ignores.reason(name, target.isFolder()))
	if v.ignored != "" {
		return v, nil
	}
	var err error
	v.ignored, err = w.ignores.gitReason(name, entry, target.isFolder())
	return v, err
}
