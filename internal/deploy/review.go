package deploy

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plugin"
	"github.com/plugship/plugship/ref"
)

// review says what the clients will not load. It is said once, when a plugin or one of its clients is new,
// and is then kept in the record. So an idle run reads no skill.
func (w *wanted) review(all []*wanting, before *record, keep []string) {
	gaps := map[gapKind][]string{}
	parts := map[string][]part{}
	for _, one := range all {
		name, client := one.plugin.Name, one.client.name
		deployed, old := w.plugins[name], before.Plugins[name]
		if old.wasReviewedAs(deployed, client, one.because) {
			deployed.setGap(client, old.Gaps[client])
			deployed.Needs = old.Needs
			continue
		}
		if parts[name] == nil {
			parts[name] = partsOf(one.plugin.View)
			deployed.Needs = dependenciesOf(one.plugin.View)
		}
		gap := Gap{Parts: one.unloaded(one.plugin, parts[name]), Because: one.because}
		deployed.setGap(client, gap)
		if len(gap.Parts) > 0 {
			kind := gapKind{client, gap.Because}
			gaps[kind] = append(gaps[kind], fmt.Sprintf("of %s: %s", name, strings.Join(gap.Parts, ", ")))
		}
		one.noteSkillIssues()
		one.noteLostLinks()
	}
	w.noteGaps(gaps)
	if len(parts) > 0 {
		w.noteSharedNames(all)
	}
	w.noteDependencies(keep)
}

// A gapKind groups the plugins of which one client loads less for one reason.
type gapKind struct{ client, because string }

func (w *wanted) noteGaps(gaps map[gapKind][]string) {
	byClient := func(a, b gapKind) int { return cmp.Compare(a.client+a.because, b.client+b.because) }
	for _, kind := range slices.SortedFunc(maps.Keys(gaps), byClient) {
		note := fmt.Sprintf("client %q will not load these parts %s", kind.client, strings.Join(gaps[kind], "; "))
		if kind.because != "" {
			note += " (" + kind.because + ")"
		}
		w.notef("%s", note)
	}
}

// noteSharedNames notes each skill or server whose name an earlier plugin has.
func (w *wanted) noteSharedNames(all []*wanting) {
	firstOwner := map[plugin.Component]string{}
	for _, one := range all {
		components, _ := one.plugin.View.Components()
		for _, c := range components {
			if c.Kind != plugin.KindSkill && c.Kind != plugin.KindServer {
				continue
			}
			key := plugin.Component{Kind: c.Kind, Name: c.Name}
			owner := cmp.Or(firstOwner[key], one.plugin.Name)
			firstOwner[key] = owner
			if owner != one.plugin.Name {
				w.notef("%s and %s both have a %s named %s; a client may keep only one, and a copy is that of %[2]s",
					owner, one.plugin.Name, c.Kind, c.Name)
			}
		}
	}
}

func (w *wanting) noteSkillIssues() {
	// No rule of a skill blames another client.
	if w.client.name != "codex" && w.client.name != "copilot" {
		return
	}
	skills, _ := w.plugin.View.Skills()
	for _, skill := range skills {
		for _, issue := range skill.Issues() {
			if slices.Contains(issue.Clients, w.client.name) {
				w.notef("%s: %s", w.plugin.Name, issue)
			}
		}
	}
}

// outwardLink captures a path that climbs out of its folder, or one that starts at the plugin's root.
var outwardLink = lazy.Regexp(`((?:\.\./)+[\w./@+-]*\w)|PLUGIN_ROOT\}?"?/([\w./@+-]*\w)`)

func outwardLinks(document string) (matches [][]string) {
	for line := range strings.Lines(document) {
		// The plain search spares most lines the pattern.
		if containsAny(line, "../", "PLUGIN_ROOT") {
			matches = append(matches, outwardLink().FindAllStringSubmatch(line, -1)...)
		}
	}
	return matches
}

// noteLostLinks finds the files of the plugin that a skill refers to, and that are not copied with its folder.
func (w *wanting) noteLostLinks() {
	var lost []string
	for _, dir := range w.copiedSkills {
		source, _ := text.ReadFS(w.plugin.View.FS(), path.Join(dir, "SKILL.md"))
		for _, match := range outwardLinks(string(source)) {
			target, isRelative := path.Clean(match[2]), match[1] != ""
			if isRelative {
				target = path.Join(dir, match[1])
			}
			isInSibling := func(skill string) bool {
				return path.Dir(skill) == path.Dir(dir) && strings.HasPrefix(target+"/", skill+"/")
			}
			isCopied := isRelative && slices.ContainsFunc(w.copiedSkills, isInSibling)
			if !isCopied && has(w.plugin.View, target) {
				lost = appendNew(lost, target)
			}
		}
	}
	if len(lost) > 0 {
		w.notef("skills of %s refer to files outside their own folders, which a copy of the skills alone lacks: %s",
			w.plugin.Name, strings.Join(lost, ", "))
	}
}

func dependenciesOf(p *plugin.Plugin) (names []string) {
	activities, _ := p.Activities()
	for _, a := range activities {
		if a.Kind == plugin.InstallsPlugin {
			names = append(names, a.Name)
		}
	}
	return names
}

func (w *wanted) noteDependencies(keep []string) {
	for _, note := range missingDependencies(w.plugins, keep) {
		w.notef("%s", note)
	}
}

// missingDependencies names each plugin that a deployed one needs, and that some client of it does not get.
func missingDependencies(plugins map[string]*Deployed, keep []string) (notes []string) {
	for _, name := range slices.Sorted(maps.Keys(plugins)) {
		p := plugins[name]
		for _, needed := range p.Needs {
			other := plugins[needed]
			lacks := func(client string) bool { return other == nil || !slices.Contains(other.Clients, client) }
			if slices.ContainsFunc(p.Clients, lacks) && !slices.Contains(keep, needed) {
				notes = append(notes, fmt.Sprintf("%s needs the plugin %s, and Claude Code loads it only with that; %s",
					name, needed, howToAdd(p.Repository, needed)))
			}
		}
	}
	return notes
}

// howToAdd supposes that a dependency is published beside the plugin, as push --all would have it.
func howToAdd(repository, needed string) string {
	if strings.Contains(needed, "@") {
		return "it is in another marketplace: claude plugin install " + text.Word(needed)
	}
	r, err := ref.Parse(repository)
	if err != nil || !isSafe(needed) {
		return "add it with plugship add"
	}
	r.Repository = path.Join(path.Dir(r.Repository), needed)
	return "if it is published beside it: plugship add " + text.Word(r.String())
}
