package plan

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/plugship/plugship/internal/lazy"
)

var (
	// secretName matches the name of a variable or a header that usually holds a credential.
	secretName = lazy.Regexp(`(?i)(?:token|secret|passw(?:or)?d|credentials?|authorization|cookie|` +
		`(?:api|access|secret|private|license|subscription)[-_]?key|[-_]key|[-_]pat)$`)

	// knownToken matches the tokens of well-known services, and a URL with a password.
	knownToken = lazy.Regexp(`\b(?:gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|sk-[\w-]{20,}|` +
		`[sr]k_live_\w{16,}|xox[abprs]-[\w-]{10,}|AKIA[A-Z0-9]{16}|AIza[\w-]{35}|npm_\w{36})|` +
		`://[^:/\s]+:[^@/\s]{6,}@`)

	// placeholder matches a value that is empty, refers to a variable, or is there to be replaced.
	placeholder = lazy.Regexp(`(?i)^$|\$\{|^\$[A-Z_]+$|\{\{|<.*>|^%\w+%$|\.\.\.|…|x{4}|\*{3}|` +
		`your[-_ ]|[-_ ]here$|placeholder|change[-_ ]?me|replace[-_ ]|` +
		`^(?:example|dummy|todo|none|null)\b|:password@`)

	// notASecret matches a path, a URL, the name of a variable, or a value too short to be a credential.
	notASecret = lazy.Regexp(`^(?:[./~]|https?://|[A-Z]+(?:_[A-Z]+)+$|.{0,7}$)`)
)

// Each level of a document is parsed again, so this bound keeps deep nesting from taking quadratic time.
const maxSearchDepth = 8

// holdsKnownToken is for places where no name marks a credential, so that only its own form can tell.
func holdsKnownToken(s string) bool {
	isSeparator := func(r rune) bool { return r == '"' || unicode.IsSpace(r) }
	for _, word := range strings.FieldsFunc(s, isSeparator) {
		if !knownToken().MatchString(word) || placeholder().MatchString(word) {
			continue
		}
		// The password of a database on the user's own machine is no secret.
		isLocal := strings.Contains(word, "@localhost") || strings.Contains(word, "@127.0.0.1")
		if !isLocal {
			return true
		}
	}
	return false
}

// credentialField gives the dotted path of the first credential in an "env", "headers", "args"
// or "url" of nested JSON objects, those of invalid servers too. It is empty if there is none.
// Parent is the path of value, with a dot before each key.
func credentialField(value json.RawMessage, parent string) string {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(value, &members); err != nil {
		return ""
	}
	holdsSettings := strings.HasSuffix(parent, ".env") || strings.HasSuffix(parent, "headers")
	mayDescend := strings.Count(parent, ".") < maxSearchDepth
	for _, key := range slices.Sorted(maps.Keys(members)) {
		member := members[key]
		field := parent + "." + key
		if holdsSettings && isCredential(key, member) {
			return strings.TrimPrefix(field, ".")
		}
		isArgsOrURL := key == "args" || key == "url"
		if isArgsOrURL && holdsKnownToken(string(member)) {
			return strings.TrimPrefix(field, ".")
		}
		if !mayDescend {
			continue
		}
		if found := credentialField(member, field); found != "" {
			return found
		}
	}
	return ""
}

// isCredential reports whether a variable or a header holds a credential, by its value's form or by its name.
func isCredential(name string, setting json.RawMessage) bool {
	var value string
	if err := json.Unmarshal(setting, &value); err != nil {
		return false
	}
	for _, scheme := range []string{"Bearer ", "Basic ", "Token ", "token "} {
		value = strings.TrimPrefix(value, scheme)
	}
	if placeholder().MatchString(value) {
		return false
	}
	if knownToken().MatchString(value) {
		return true
	}
	return secretName().MatchString(name) && !notASecret().MatchString(value)
}
