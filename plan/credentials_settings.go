package plan

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/secret"
)

// clientFiles count as read by a client even if nothing valid comes from them, since an invalid one ships too.
var clientFiles = []string{
	"mcp.json", ".mcp.json", ".lsp.json", "hooks.json", "plugin.json", "gemini-extension.json", ".envrc",
}

var serverList = lazy.Regexp(`(?i)\b(?:mcp|lsp)[_-]?servers["']?\s*[:=.\]]`)

// settingsOf gives the part of a file that a client may take settings from.
func settingsOf(kind fileKind, content []byte) []byte {
	if kind >= settingsFile {
		return content
	}
	if kind != markdownFile || !bytes.HasPrefix(content, []byte("---")) {
		return nil
	}
	frontmatter, _, _ := bytes.Cut(content, []byte("\n---"))
	return frontmatter
}

// credentialInSettings finds any literal credential in settings that a client reads. It reads the
// text and needs no valid document, since an invalid one ships too.
func credentialInSettings(content []byte, isRead func() bool) secret.Finding {
	document := string(content)
	found := firstValue(document, secret.Values(document))
	if found.What == "" {
		found = credentialInJSON(content)
	}
	// Asking who reads the file is slow, so it waits until there is something to report.
	if found.What == "" || isRead() || serverList().Match(content) {
		return found
	}
	return secret.Finding{}
}

// randomCredential finds a credential in a file that may be full of examples, so that only a random one counts.
func randomCredential(document string) secret.Finding {
	return firstValue(document, secret.RandomValues(document))
}

func firstValue(document string, values []secret.Value) secret.Finding {
	for _, v := range values {
		if v.IsHarmless(document) || secret.IsPlaceholder(document[v.Start:v.End]) {
			continue
		}
		if v.Place == secret.UserInfo {
			v.Name = "a URL"
		}
		return literalIn(v.Name, 1+strings.Count(document[:v.Start], "\n"))
	}
	return secret.Finding{}
}

func literalIn(name string, line int) secret.Finding {
	return secret.Finding{What: fmt.Sprintf("a literal credential in %.64s", name), Line: line}
}

// credentialInJSON finds what only the structure shows: a value with spaces or signs, or a sensitive option's default.
func credentialInJSON(content []byte) secret.Finding {
	// The plain search spares most documents the parsing.
	holds := func(word string) bool { return bytes.Contains(content, []byte(word)) }
	if !holds(`"env"`) && !holds(`eaders"`) && !holds(`"sensitive"`) {
		return secret.Finding{}
	}
	var document any
	if err := json.Unmarshal(content, &document); err != nil {
		return secret.Finding{}
	}
	name := credentialSetting(document, "")
	if name == "" {
		return secret.Finding{}
	}
	at := max(0, bytes.Index(content, []byte(`"`+name+`"`)))
	return literalIn(name, lineAt(content, at))
}

// credentialSetting gives the name of the first credential in an "env", "headers" or option, or is empty.
// Parent is the name of the member that holds value.
func credentialSetting(value any, parent string) string {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			if name := credentialSetting(element, parent); name != "" {
				return name
			}
		}
	case map[string]any:
		if fallback, _ := value["default"].(string); value["sensitive"] == true && secret.LooksRandom(fallback) {
			return parent
		}
		holdsSettings := parent == "env" || strings.HasSuffix(strings.ToLower(parent), "headers")
		for _, key := range slices.Sorted(maps.Keys(value)) {
			setting, _ := value[key].(string)
			if holdsSettings && secret.IsCredential(key, setting) {
				return key
			}
			if name := credentialSetting(value[key], key); name != "" {
				return name
			}
		}
	}
	return ""
}
