package market

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
)

// partFields name a plugin's parts, or hold them.
var partFields = []string{
	"agents", "commands", "hooks", "lspServers", "mcpServers", "outputStyles", "rules", "skills", "themes",
}

// listingFields are about the entry, and are no part of a manifest.
var listingFields = []string{
	"category", "headers", "headersHelper", "metadata", "minClientVersions", "policy", "relevance", "source",
	"strict", "tags",
}

// PartFields lists the fields in which the entry names parts.
func (e Entry) PartFields() []string {
	return slices.DeleteFunc(slices.Clone(partFields), func(field string) bool { return e.fields[field] == nil })
}

// Paths lists the files and folders that one of those fields names, from the plugin's root.
func (e Entry) Paths(field string) (paths []string) {
	var items []json.RawMessage
	if json.Unmarshal(e.fields[field], &items) != nil {
		items = []json.RawMessage{e.fields[field]}
	}
	for _, item := range items {
		var written string
		if json.Unmarshal(item, &written) == nil {
			paths = append(paths, path.Clean(written))
		}
	}
	return paths
}

// Manifest gives the entry as Claude Code's plugin.json. The same entry always gives the same bytes.
func (e Entry) Manifest() []byte {
	fields := maps.Clone(e.fields)
	maps.DeleteFunc(fields, func(field string, _ json.RawMessage) bool { return slices.Contains(listingFields, field) })
	data, _ := json.MarshalIndent(fields, "", "  ") // They were parsed as JSON.
	return append(data, '\n')
}
