package deploy

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/clientfile"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/parallel"
	"github.com/plugship/plugship/internal/portable"
)

// Observed is what the clients have, in every place that is wanted or is plugship's.
type Observed struct {
	// Owned is what is plugship's: by the record, or by a name that only plugship gives.
	Owned    State
	Folders  map[string]Folder
	Settings map[Key]json.RawMessage
	// Unreadable says why a folder or a settings file, by its path, could not be looked at.
	Unreadable map[string]error
}

func (s *site) observe(ctx context.Context, wanted State, before *record) Observed {
	o := Observed{
		Owned:      before.state(),
		Folders:    map[string]Folder{},
		Settings:   map[Key]json.RawMessage{},
		Unreadable: map[string]error{},
	}
	s.observeSettings(&o, wanted)
	s.claimFolders(&o, wanted)

	dirs := slices.Sorted(maps.Keys(wanted.Copies))
	for dir := range o.Owned.Copies {
		if wanted.Copies[dir] == nil {
			dirs = append(dirs, dir)
		}
	}
	folders, errs := parallel.Map(ctx, runtime.GOMAXPROCS(0), dirs, func(dir string) (Folder, error) {
		return observeFolder(dir, wanted.Copies[dir], o.Owned.Copies[dir])
	})
	for i, dir := range dirs {
		o.Folders[dir] = folders[i]
		if errs[i] != nil {
			o.Unreadable[dir] = errs[i]
		}
	}
	return o
}

// tables lists where any client may have entries for the site.
func (s *site) tables() (tables []Table) {
	for _, c := range clients {
		tables = append(tables, c.route(s).tables(s, c)...)
	}
	return tables
}

// observeSettings reads the files of every client, and not just of those in use. An entry
// may be there from before the record was lost, or may have come along with a copied checkout.
func (s *site) observeSettings(o *Observed, wanted State) {
	documents := map[string]*clientfile.Document{}
	read := func(t Table) map[string]json.RawMessage {
		if _, isKnown := documents[t.File]; !isKnown {
			var err error
			if documents[t.File], err = s.readSettings(t.File); err != nil {
				o.Unreadable[t.File] = err
			}
		}
		if documents[t.File] == nil {
			return nil
		}
		return documents[t.File].Table(t.Name)
	}
	members := map[Table]map[string]json.RawMessage{}
	for _, c := range clients {
		for _, t := range c.route(s).tables(s, c) {
			members[t] = read(t)
			for name, value := range members[t] {
				s.claimEntry(o, c, Key{t, name}, value)
			}
		}
	}
	for _, key := range slices.Concat(sortedKeys(wanted.Entries), sortedKeys(o.Owned.Entries)) {
		if _, isKnown := members[key.Table]; !isKnown {
			members[key.Table] = read(key.Table)
		}
		if value := members[key.Table][key.Member]; value != nil {
			o.Settings[key] = value
		}
	}
	for key, e := range wanted.Entries {
		if found := o.Settings[key]; e.Mode == Format && found != nil && !sameValue(found, e.Value) {
			const format = "%s has format version %.20s, and this plugship writes only %s; upgrade plugship"
			o.Unreadable[key.File] = fault.Errorf(format, key.File, found, e.Value)
		}
	}
}

// readSettings refuses a file that its client would ignore as it is, since an entry there would do nothing.
func (s *site) readSettings(file string) (*clientfile.Document, error) {
	if err := s.containOnce(file); err != nil {
		return nil, err
	}
	doc, err := clientfile.Read(file)
	if err != nil {
		return nil, err
	}
	mustBeStrict := slices.Contains([]string{"settings.local.json", "cline_mcp_settings.json"}, filepath.Base(file))
	if mustBeStrict && !doc.IsStrict() {
		s.ignored[file] = fault.Advise(
			fault.Errorf("%s has a comment, a trailing comma or a byte-order mark, so its client ignores all of it",
				file),
			"make it plain JSON")
	}
	return doc, nil
}

// claimEntry takes an entry for plugship's by its name, which has that of a marketplace in it.
func (s *site) claimEntry(o *Observed, c client, key Key, value json.RawMessage) {
	if _, isLoose := c.route(s).(loose); isLoose || o.Owned.Entries[key] != nil {
		return
	}
	plugin, market, isPlugin := strings.Cut(key.Member, "@")
	if !isPlugin {
		plugin, market = "", key.Member
	}
	_, isExtension := c.route(s).(extension)
	switch {
	case isExtension:
	case market == s.market:
		o.Owned.Entries[key] = &Entry{Owner: Owner{Plugin: plugin, Clients: []string{c.name}}, Mode: Fixed}
	case !s.isForEveryProject(c, key.File) && s.isLeftover(key, market, value):
		// It is named in full, so that it is never taken for one of the site's own that is to stay.
		o.Owned.Entries[key] = &Entry{Owner: Owner{Plugin: key.Member, Clients: []string{c.name}}, Mode: Fixed}
	}
}

// isForEveryProject reports a file of the user's own settings, which may lie in a project that is the client's folder.
func (s *site) isForEveryProject(c client, file string) bool {
	user := &site{Site: Site{Home: s.Home}}
	return slices.ContainsFunc(c.user.tables(user, c), func(t Table) bool { return t.File == file })
}

// isLeftover reports another checkout's entry in this one's settings, which would load that checkout's plugins here.
func (s *site) isLeftover(key Key, market string, value json.RawMessage) bool {
	if _, isOurFile := s.inProject(key.File); s.Project == "" || !isOurFile || !projectMarket().MatchString(market) {
		return false
	}
	other, isKnown := s.others[market]
	if !isKnown {
		r, _ := readRecord(filepath.Join(marketsIn(s.DataDir), market+".json"))
		other = r.state().Entries
		s.others[market] = other
	}
	// In a new home, a worktree has no record until it is synced.
	isForUnsynced := len(other) == 0 && s.takesSwitchesFor(key.File, market)
	isUsersChoice := isOff(value) && (other[key] != nil || isForUnsynced)
	isTheirOwn := other[key] != nil && other[key].Mode != Watched
	return !isUsersChoice && !isTheirOwn
}

// takesSwitchesFor reports a file in which Claude Code may have turned off the plugins of a worktree's marketplace.
// Such a switch stands alone, whereas one that came with a copied checkout has its marketplace beside it.
func (s *site) takesSwitchesFor(file, market string) bool {
	if file != filepath.Join(s.checkout.MainTop, filepath.FromSlash(claudeLocalSettings)) {
		return false
	}
	doc, err := clientfile.Read(file)
	markets, _ := settingsTables(file)
	return err == nil && doc.Table(markets.Name)[market] == nil
}

// claimFolders takes the folders for plugship's that lie where only plugship's can.
func (s *site) claimFolders(o *Observed, wanted State) {
	for _, plugin := range foldersIn(s.marketDir()) {
		if plugin != marketFolder {
			s.claimFolder(o, s.inFolder(s.marketDir(), plugin), Owner{Plugin: plugin})
		}
	}
	for _, plugin := range foldersIn(codexCache(s)) {
		parent := filepath.Join(codexCache(s), plugin)
		for _, version := range foldersIn(parent) {
			s.claimFolder(o, s.inFolder(parent, version), Owner{Plugin: plugin, Clients: []string{"codex"}})
		}
	}
	// The marketplace's file is all generated, so nothing in it is worth keeping.
	dir := s.marketFolder()
	if content, err := os.ReadFile(filepath.Join(dir, marketFile)); err == nil {
		found := newCopy(Owner{}, map[string]File{marketFile: generatedFile(content)})
		if wanted.Copies[dir] != nil {
			found.Owner = wanted.Copies[dir].Owner
		}
		if owned := o.Owned.Copies[dir]; owned == nil || !owned.hasSameFiles(found) {
			o.Owned.Copies[dir] = found
		}
	}
}

// claimFolder supposes that a copy was made from the one in the marketplace, as Codex's own commands make them.
func (s *site) claimFolder(o *Observed, dir string, owner Owner) {
	if o.Owned.Copies[dir] == nil {
		claimed := union(o.Owned.Copies[s.inFolder(s.marketDir(), owner.Plugin)], nil)
		claimed.Owner = owner
		o.Owned.Copies[dir] = claimed
	}
}

func foldersIn(dir string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() && portable.CheckPath(entry.Name()) == nil {
			names = append(names, entry.Name())
		}
	}
	return names
}

// inheritSwitches keeps a plugin off in a checkout that was renamed or copied.
// Its settings then have the plugin under the old checkout's marketplace.
func (s *site) inheritSwitches(wanted State, observed Observed) {
	for key, owned := range observed.Owned.Entries {
		name, _, _ := strings.Cut(key.Member, "@")
		own := Key{key.Table, s.pluginID(name)}
		isLeftover := owned.Plugin == key.Member
		isNew := wanted.Entries[own] != nil && wanted.Entries[own].Mode == Switch && observed.Settings[own] == nil
		if isLeftover && isNew && isOff(observed.Settings[key]) {
			wanted.Entries[own].Value = observed.Settings[key]
		}
	}
}
