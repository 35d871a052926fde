package deploy

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"maps"
	"path/filepath"
	"strings"

	"github.com/plugship/plugship/internal/jsonfile"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plugin"
)

// extension is the route into Gemini CLI and Qwen Code for the user: a folder with a manifest of theirs.
type extension struct{ manifest string }

func (extension) tables(s *site, c client) []Table {
	return []Table{{File: filepath.Join(c.home(s), "extensions", "extension-enablement.json")}}
}

func (r extension) want(w *wanting) {
	// The two would misread Claude Code's hooks and agents, so only a plugin that is written for them goes whole.
	files := map[string]File{}
	if has(w.plugin.View, r.manifest) {
		files = w.filesUnder(".")
		// Qwen Code would take an Agent Plugin's manifest in place of its own.
		delete(files, "plugin.json")
		w.sight = geminiSight(r.manifest)
	} else {
		for name, dir := range w.skillFolders() {
			for file, content := range w.filesUnder(dir) {
				files["skills/"+name+"/"+file] = content
			}
		}
	}
	// Gemini CLI refuses a name with a dot or an underscore.
	name := strings.NewReplacer(".", "-", "_", "-").Replace(w.plugin.Name)
	own := r.readOwn(w.plugin.View)
	servers := w.restateServers(geminiServers)
	for server, entry := range own.Servers {
		// This entry is written for the client, so it stays wherever there is no restated one to replace it.
		if servers[server] == nil {
			servers[server] = entry
			w.loadsOwnServer(server)
		}
	}
	files[r.manifest] = w.restateManifest(r.manifest, map[string]json.RawMessage{
		"name":       encode(name),
		"version":    encode(cmp.Or(w.plugin.Release.Version, own.Version, "0.0.0")),
		"mcpServers": encode(servers),
	})
	w.copy(filepath.Join(w.client.home(w.site), "extensions"), name, files)
	w.set(r.tables(w.site, w.client)[0], name, Watched, nil)
}

// An extensionManifest is what a plugin itself tells Gemini CLI or Qwen Code.
type extensionManifest struct {
	Version string                     `json:"version"`
	Servers map[string]json.RawMessage `json:"mcpServers"`
}

func (r extension) readOwn(p *plugin.Plugin) (own extensionManifest) {
	// A manifest that is absent or does not parse has nothing to keep.
	data, _ := text.ReadFS(p.FS(), r.manifest)
	_ = json.Unmarshal(data, &own)
	return own
}

// restateManifest gives one of the plugin's manifests with some members replaced. The plugin need not have it.
func (w *wanting) restateManifest(file string, replaced map[string]json.RawMessage) File {
	members := map[string]json.RawMessage{}
	maps.Copy(members, manifestMembers(w.plugin.View, file))
	maps.Copy(members, replaced)
	return generatedFile(jsonfile.Indented(members))
}

// manifestMembers gives none for a manifest that is absent or does not parse.
func manifestMembers(p *plugin.Plugin, file string) (members map[string]json.RawMessage) {
	data, _ := text.ReadFS(p.FS(), file)
	_ = json.Unmarshal(data, &members)
	return members
}

func has(p *plugin.Plugin, name string) bool {
	_, err := fs.Stat(p.FS(), name)
	return err == nil
}

// cursor is the route into Cursor for the user. It loads real folders, and takes no link.
type cursor struct{}

func (cursor) tables(*site, client) []Table { return nil }

func (cursor) want(w *wanting) {
	w.copy(filepath.Join(w.client.home(w.site), "plugins", "local"), w.plugin.Name, w.filesUnder("."))
	w.sight = cursorSight
	for _, server := range w.servers() {
		// Cursor has a name of its own for the plugin's folder, and leaves the others as they are.
		if mentions(server, "${PLUGIN_ROOT}", "${PLUGIN_DATA}") {
			w.withhold(server, "it does not fill in ${PLUGIN_ROOT} or ${PLUGIN_DATA}")
		}
	}
}
