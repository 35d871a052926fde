package plan

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/secret"
)

// declaresSomething matches a member that starts or reaches a server or a hook, in JSON, YAML or TOML.
var declaresSomething = lazy.Regexp(
	`\b(?:command|args|env|\w*[hH]eaders|hooks|bash|powershell|mcp[_-]?[sS]ervers|\w*(?:url|Url))"?\s*[:=.\]]`)

// declaringWords are the parts of what declaresSomething matches that do not vary.
var declaringWords = []string{"command", "args", "env", "eaders", "hooks", "bash", "powershell", "ervers", "url", "Url"}

var serverList = lazy.Regexp(`(?i)\b(?:mcp|lsp)[_-]?servers\b|"servers"`)

// notASecret matches a path, a URL, the name of a variable, or a value too short to be a credential.
var notASecret = lazy.Regexp(`^(?:[./~]|https?://|[A-Z]+(?:_[A-Z]+)+$|.{0,7}$)`)

// frontmatterOf gives the start of a Markdown document, up to the end of its frontmatter.
func frontmatterOf(content []byte) []byte {
	if !bytes.HasPrefix(content, []byte("---")) {
		return nil
	}
	frontmatter, _, _ := bytes.Cut(content, []byte("\n---"))
	return frontmatter
}

// credentialInSettings finds a literal credential where a server or a hook would be given one. It
// reads the text and needs no valid document, since an invalid one ships too.
func credentialInSettings(content []byte) secret.Finding {
	// The plain search spares most data the rest, which is twenty times slower.
	if !slices.ContainsFunc(declaringWords, func(word string) bool { return bytes.Contains(content, []byte(word)) }) {
		return secret.Finding{}
	}
	document := string(content)
	declaresServers := sync.OnceValue(func() bool { return serverList().MatchString(document) })
	for _, v := range secret.Values(document) {
		value := document[v.Start:v.End]
		if v.IsHarmless(document) || secret.IsPlaceholder(value) {
			continue
		}
		// Members such as "token" are in all kinds of data, so one of those needs more evidence.
		mayBeData := v.Place == secret.Member && !isVariableOrHeader(v.Name) && !secret.LooksRandom(value)
		if mayBeData && !declaresServers() {
			continue
		}
		if !declaresSomething().MatchString(document) {
			break
		}
		if v.Place == secret.UserInfo {
			v.Name = "a URL"
		}
		return literalIn(v.Name, lineAt(content, v.Start))
	}
	return credentialInJSON(content)
}

func isVariableOrHeader(name string) bool {
	startsWithCapital := 'A' <= name[0] && name[0] <= 'Z'
	return startsWithCapital || name == "authorization" || strings.HasPrefix(name, "x-")
}

func literalIn(name string, line int) secret.Finding {
	return secret.Finding{What: fmt.Sprintf("a literal credential in %.64s", name), Line: line}
}

// credentialInJSON finds a variable or a header with a secret's name. There any literal counts, even a phrase.
func credentialInJSON(content []byte) secret.Finding {
	// The plain search spares most documents the parsing.
	if !bytes.Contains(content, []byte(`"env"`)) && !bytes.Contains(content, []byte(`eaders"`)) {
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

// credentialSetting gives the name of the first credential in an "env" or "headers" at any depth, or is empty.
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
		holdsSettings := parent == "env" || strings.HasSuffix(strings.ToLower(parent), "headers")
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if setting, isText := value[key].(string); isText && holdsSettings && isCredential(key, setting) {
				return key
			}
			if name := credentialSetting(value[key], key); name != "" {
				return name
			}
		}
	}
	return ""
}

func isCredential(name, value string) bool {
	value = secret.WithoutScheme(value)
	return secret.IsName(name) && !secret.IsPlaceholder(value) && !notASecret().MatchString(value)
}
