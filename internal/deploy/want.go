package deploy

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/market"
)

// wanted is what a job asks for, in the clients' terms.
type wanted struct {
	State
	plugins map[string]*Deployed
	market  []market.Entry
	// inMarket names the plugins that have their entry.
	inMarket map[string]bool

	notes      []string
	undeployed []string
	errs       []error
}

// A wanting adds one plugin, for one client, to what is wanted.
type wanting struct {
	*wanted
	site     *site
	client   client
	plugin   Plugin
	launcher string
	loading  // what the client will load of it
}

func (s *site) want(job Job, before *record) *wanted {
	all := &wanted{State: newState(), plugins: map[string]*Deployed{}, inMarket: map[string]bool{}}
	admitted := map[string]bool{}
	var reviews []*wanting
	for _, p := range job.Plugins {
		if len(p.Clients) == 0 {
			continue
		}
		if !isSafe(p.Name) {
			all.notef("%.100q is not deployed: clients need a name of letters, digits, dots, dashes and underscores",
				p.Name)
			all.undeployed = append(all.undeployed, p.Name)
			continue
		}
		deployed := &Deployed{Origin: p.Origin}
		all.plugins[p.Name] = deployed
		for _, c := range clients {
			if !slices.Contains(p.Clients, c.name) {
				continue
			}
			if _, isKnown := admitted[c.name]; !isKnown {
				admitted[c.name] = all.admit(s, c)
			}
			if !admitted[c.name] {
				continue
			}
			w := &wanting{wanted: all, site: s, client: c, plugin: p, launcher: job.Launcher}
			c.route(s).want(w)
			deployed.Clients = append(deployed.Clients, c.name)
			reviews = append(reviews, w)
		}
	}
	all.addMarketFile(s, job.Keep)
	all.review(reviews, before, job.Keep)
	return all
}

// keepOffSwitches asks for the entries with which the user has turned off a plugin that is listed and not deployed.
func (w *wanted) keepOffSwitches(s *site, listed []string, observed Observed) {
	for key, e := range observed.Owned.Entries {
		// What came with a renamed checkout waits for the sync that gives it this one's name.
		name, _, isLeftover := strings.Cut(e.Plugin, "@")
		awaitsSync := isLeftover && len(w.plugins) == 0 && len(listed) > 0
		isWithheld := w.plugins[name] == nil && (slices.Contains(listed, name) || awaitsSync)
		if !isWithheld || !isOff(observed.Settings[key]) {
			continue
		}
		switch {
		case e.Mode == Switch || e.Mode == Watched:
			w.Entries[key] = e
		case e.Mode == Fixed && !s.parksIn(key.File):
			// With no record, as in a new home, the entry is known only by its name, which does not tell its mode.
			w.Entries[key] = &Entry{Owner: e.Owner, Mode: Switch, Value: observed.Settings[key]}
		}
	}
}

// parksIn reports the file in which plugship itself turns a project's plugins off, for Codex in other folders.
func (s *site) parksIn(file string) bool {
	c, _ := clientNamed("codex")
	files := codex{}.files(s, c)
	return s.Project != "" && file == files.user && file != files.project
}

// admit reports whether the site can be deployed to a client on this machine, and records why not.
func (w *wanted) admit(s *site, c client) bool {
	if c.isAbsent(s) {
		w.notef("%s is not on PATH, so it is skipped; install it and run plugship sync again", c.name)
		return false
	}
	if c.policy == nil {
		return true
	}
	err := c.policy(s)
	w.fail(err)
	return err == nil
}

func (w *wanted) notef(format string, args ...any) {
	w.notes = appendNew(w.notes, fmt.Sprintf(format, args...))
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// fail records an error once, however many plugins meet it.
func (w *wanted) fail(err error) {
	isKnown := func(known error) bool { return known.Error() == err.Error() }
	if err != nil && !slices.ContainsFunc(w.errs, isKnown) {
		w.errs = append(w.errs, err)
	}
}

// allows reports whether a path may be written, and records why not.
func (w *wanting) allows(path string) bool {
	err := w.site.containOnce(path)
	if err != nil {
		w.fail(err)
		w.block(fault.FirstLine(err))
	}
	return err == nil
}

// block records that the client does not get all that it could take of the plugin.
func (w *wanting) block(reason string) {
	w.undeployed = appendNew(w.undeployed, w.plugin.Name)
	w.plugins[w.plugin.Name].addObstacle(w.client.name, reason)
}

// copy asks for a folder of that name in parent.
func (w *wanting) copy(parent, name string, files map[string]File) {
	if !w.allows(parent) {
		return
	}
	dir := w.site.inFolder(parent, name)
	c := w.Copies[dir]
	if c != nil && c.Plugin != w.plugin.Name {
		w.override(c.Owner, "skill "+name)
	}
	if c == nil || c.Plugin != w.plugin.Name {
		c = newCopy(Owner{Plugin: w.plugin.Name}, files)
		w.Copies[dir] = c
	}
	c.addClient(w.client.name)
}

// override records that a part of an earlier plugin gives way to this one's of the same name.
func (w *wanting) override(earlier Owner, part string) {
	loser := w.plugins[earlier.Plugin]
	if loser.Overridden == nil {
		loser.Overridden = map[string][]string{}
	}
	for _, client := range earlier.Clients {
		loser.Overridden[client] = appendNew(loser.Overridden[client], part+", whose place "+w.plugin.Name+" took")
		slices.Sort(loser.Overridden[client])
	}
}

// filesUnder gives the plugin's files under a slash-separated path, by their paths from it.
func (w *wanting) filesUnder(dir string) map[string]File {
	files := map[string]File{}
	for _, f := range w.plugin.Files {
		if name, isInside := strings.CutPrefix(f.Target, dir+"/"); isInside || dir == "." {
			files[name] = f
		}
	}
	return files
}

// wholeCopy asks for the plugin in the site's own folder, from which marketplaces and the launcher take it.
func (w *wanting) wholeCopy() string {
	w.copy(w.site.marketDir(), w.plugin.Name, w.filesUnder("."))
	return filepath.Join(w.site.marketDir(), w.plugin.Name)
}

// set asks for an entry that is the plugin's.
func (w *wanting) set(t Table, member string, mode Mode, value json.RawMessage) {
	w.setFor(w.plugin.Name, Key{t, member}, mode, value)
}

// share asks for an entry that all of the site's plugins need.
func (w *wanting) share(t Table, member string, mode Mode, value json.RawMessage) {
	w.setFor("", Key{t, member}, mode, value)
}

func (w *wanting) setFor(plugin string, key Key, mode Mode, value json.RawMessage) {
	if earlier := w.Entries[key]; earlier != nil && mode == Server && earlier.Plugin != plugin {
		w.override(earlier.Owner, "mcp-server "+key.Member)
	}
	if w.allows(key.File) {
		owner := Owner{Plugin: plugin, Clients: []string{w.client.name}}
		w.Entries[key] = &Entry{Owner: owner, Mode: mode, Value: value}
	}
}

// mayEdit reports whether a settings file can take this machine's paths, which one that git tracks cannot.
func (w *wanting) mayEdit(file string) bool { return !w.site.tracked()[file] }

// trackedAdvice says why a client gets less in a checkout that has committed its settings.
func trackedAdvice(file string) string {
	return fmt.Sprintf("git tracks %s, and plugship writes nothing of one machine to such a file", file)
}
