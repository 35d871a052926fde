package deploy

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/clientfile"
	"github.com/plugship/plugship/internal/fault"
)

// A Condition is how a client has a plugin.
type Condition string

// The conditions. Only the first three need no sync.
const (
	Enabled Condition = "enabled"
	Off     Condition = "off"     // the user has turned it off there
	Skipped Condition = "skipped" // the client is not on this machine
	Missing Condition = "missing" // the client lacks all or part of it
	Altered Condition = "altered" // a file or a setting has been edited, or a file added
	Stale   Condition = "stale"   // the client has another release, or one that is not wanted there
	Blocked Condition = "blocked" // its place is someone else's or cannot be read, or policy forbids it
)

// IsDrift reports a condition in which a client does not have what is wanted.
func (c Condition) IsDrift() bool { return c != Enabled && c != Off && c != Skipped }

// A ClientStatus is one plugin in one client.
type ClientStatus struct {
	Name   string    `json:"name"`
	State  Condition `json:"state"`
	Detail string    `json:"detail,omitempty"`
	// NotLoaded lists the parts of the plugin that the client cannot take.
	NotLoaded []string `json:"not_loaded"`
}

// A use is one plugin in one client.
type use struct{ plugin, client string }

// An Inspection is what the clients have of a site.
type Inspection struct {
	Plugins map[string]*Deployed
	Notes   []string

	site      *site
	problems  map[use]ClientStatus
	turnedOff map[use]bool
}

// Inspect holds the clients' own state against what was last deployed. It changes nothing, and needs no cache.
func Inspect(ctx context.Context, place Site) (*Inspection, error) {
	s := newSite(ctx, place)
	in := &Inspection{site: s, problems: map[use]ClientStatus{}}
	if place.DataDir == "" {
		return in, nil
	}
	r, err := s.loadRecord()
	if err != nil {
		return nil, err
	}
	in.Plugins = r.Plugins
	deployed := r.state()
	observed := s.observe(ctx, deployed, r)
	in.turnedOff = turnedOff(deployed, observed)
	in.addProblems(Compare(deployed, observed, nil), observed)
	for key, e := range deployed.Entries {
		if err := s.ignored[key.File]; err != nil && e.Mode != Watched {
			in.addProblem(e.Owner, Blocked, fault.FirstLine(err))
		}
	}
	in.Notes = slices.Concat(s.caveats(deployed), missingDependencies(r.Plugins, nil))
	return in, ctx.Err()
}

func (in *Inspection) addProblems(outcome Outcome, observed Observed) {
	for _, obstacle := range outcome.Obstacles {
		if obstacle.Err != nil {
			obstacle.Reason = fault.FirstLine(obstacle.Err)
		}
		in.addProblem(obstacle.Owner, Blocked, obstacle.Reason)
	}
	for _, step := range outcome.Entries {
		switch {
		case step.Value == nil:
			in.addProblem(step.Owner, Stale, step.File+" has "+step.Member)
		case observed.Settings[step.Key] == nil:
			in.addProblem(step.Owner, Missing, step.File+" lacks "+step.Member)
		default:
			in.addProblem(step.Owner, Altered, step.File+" has another value for "+step.Member)
		}
	}
	for _, step := range outcome.Copies {
		switch {
		case step.IsRemoval:
			in.addProblem(step.Owner, Stale, step.Dir+" is left over")
		case len(step.Aside) > 0:
			in.addProblem(step.Owner, Altered, filepath.Join(step.Dir, step.Aside[0])+" was edited or added")
		case step.IsNew:
			in.addProblem(step.Owner, Missing, step.Dir+" is gone")
		case len(step.Write) > 0:
			in.addProblem(step.Owner, Missing, filepath.Join(step.Dir, step.Write[0])+" is gone, or has another mode")
		}
	}
}

// addProblem keeps the first of each plugin and client.
func (in *Inspection) addProblem(owner Owner, state Condition, detail string) {
	for _, client := range owner.Clients {
		if at := (use{owner.Plugin, client}); in.problems[at].State == "" {
			in.problems[at] = ClientStatus{Name: client, State: state, Detail: detail}
		}
	}
}

// Names lists the plugins that the record or any client has.
func (in *Inspection) Names() []string {
	names := slices.Collect(maps.Keys(in.Plugins))
	for at, problem := range in.problems {
		if at.plugin != "" && problem.State == Stale {
			names = append(names, at.plugin)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Of gives a plugin's status in the clients that are to have it, and in any other that does.
// IsCurrent says whether what was last deployed is what is wanted now.
func (in *Inspection) Of(plugin string, wanted []string, isCurrent bool) (all []ClientStatus) {
	var deployed Deployed
	if in.Plugins[plugin] != nil {
		deployed = *in.Plugins[plugin]
	}
	for _, c := range clients {
		status := in.problems[use{plugin, c.name}]
		if status.State == "" {
			status = in.problems[use{"", c.name}]
		}
		isWanted := slices.Contains(wanted, c.name)
		isDeployed := slices.Contains(deployed.Clients, c.name)
		switch {
		case !isWanted && !isDeployed && in.problems[use{plugin, c.name}].State != Stale:
			continue
		case !isWanted:
			status = ClientStatus{State: Stale, Detail: "it is no longer wanted there"}
		case !isDeployed && c.isAbsent(in.site):
			status = ClientStatus{State: Skipped, Detail: c.name + " is not on PATH"}
		case in.forbids(c) != nil:
			status = ClientStatus{State: Blocked, Detail: fault.FirstLine(in.forbids(c))}
		case !isDeployed:
			status = ClientStatus{State: Missing, Detail: "it is not deployed there"}
		case !isCurrent || deployed.IsUnfinished:
			status = ClientStatus{State: Stale, Detail: "it has other content than is wanted"}
		case deployed.Obstacles[c.name] != "":
			status = ClientStatus{State: Blocked, Detail: deployed.Obstacles[c.name]}
		case status.State != "":
		case in.turnedOff[use{plugin, c.name}]:
			status = ClientStatus{State: Off}
		default:
			status = ClientStatus{State: Enabled}
		}
		status.Name = c.name
		status.NotLoaded = slices.Concat(deployed.Gaps[c.name].Parts, deployed.Overridden[c.name])
		all = append(all, status)
	}
	return all
}

func (in *Inspection) forbids(c client) error {
	if c.policy == nil {
		return nil
	}
	return c.policy(in.site)
}

// turnedOff finds the plugins that the user has turned off. One that is only servers is off if they all are.
func turnedOff(wanted State, observed Observed) map[use]bool {
	off, hasServerOn := map[use]bool{}, map[use]bool{}
	for key, e := range wanted.Entries {
		if e.Mode == Fixed || e.Mode == Format || len(e.Clients) == 0 {
			continue
		}
		at := use{e.Plugin, e.Clients[0]}
		isInheritedOff := e.Mode == Switch && observed.Settings[key] == nil && isOff(e.Value)
		if isOff(observed.Settings[key]) || isInheritedOff {
			off[at] = true
		} else if e.Mode == Server {
			hasServerOn[at] = true
		}
	}
	maps.DeleteFunc(off, func(at use, _ bool) bool { return hasServerOn[at] })
	return off
}

// caveats says where a client cannot tell this project from another in the same repository.
func (s *site) caveats(state State) (notes []string) {
	uses := map[string]bool{}
	for _, e := range state.Entries {
		for _, client := range e.Clients {
			uses[client] = true
		}
	}
	claudeClient, _ := clientNamed("claude")
	if shared := (claude{}).files(s, claudeClient).shared; uses["claude"] && shared != "" {
		notes = append(notes, fmt.Sprintf(
			"claude loads these plugins only when it starts in %s itself, as that is a git worktree or a sub-folder",
			s.Project))
		if others := s.othersIn(shared); len(others) > 0 {
			const format = "claude cannot tell this worktree or sub-folder from %s, and also loads its plugins here: %s"
			notes = append(notes, fmt.Sprintf(format, s.checkout.MainTop, strings.Join(others, ", ")))
		}
	}
	if uses["copilot"] && s.Project != s.top() {
		notes = append(notes, fmt.Sprintf(
			"copilot cannot tell this project from the rest of %s, and loads its plugins in all of that", s.top()))
	}
	return notes
}

// othersIn lists the plugins that a settings file turns on for other checkouts.
func (s *site) othersIn(file string) (names []string) {
	doc, err := clientfile.Read(file)
	if err != nil {
		return nil
	}
	_, plugins := settingsTables(file)
	for id, value := range doc.Table(plugins.Name) {
		name, market, _ := strings.Cut(id, "@")
		if market != s.market && projectMarket().MatchString(market) && !isOff(value) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
