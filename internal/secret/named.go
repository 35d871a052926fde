package secret

import (
	"slices"
	"strings"
)

// A Place is the syntax that marks a value as a credential.
type Place int

// The places.
const (
	Member   Place = iota // NAME: value or NAME=value
	Flag                  // --name value or --name=value
	Query                 // ?name=value
	UserInfo              // name:value@host
	Pattern               // a place that one tool or service gives to a credential, which Name describes
)

// A Value is a credential that is known by its place, and not by its own form.
type Value struct {
	Place      Place
	Name       string
	Start, End int
}

var keyNames = []string{"apikey", "accesskey", "secretkey", "privatekey", "licensekey", "subscriptionkey"}

// nonceNames are tokens in the sample messages of APIs, which give access to nothing.
var nonceNames = []string{
	"plaintoken", "encryptedtoken", "nexttoken", "continuationtoken", "synctoken", "csrftoken",
}

// IsName holds for the name of a variable, header, flag or member that usually holds a credential.
func IsName(name string) bool {
	name = strings.ReplaceAll(strings.ToLower(name), "-", "_")
	// A number or a stage tells one credential from another of its kind.
	name = strings.TrimRight(name, "_0123456789")
	for _, ending := range []string{"_base", "_prod", "_production", "_staging", "_dev"} {
		name = strings.TrimSuffix(name, ending)
	}
	if containsAny(name, "public", "page_token", "pagetoken", "idempotency") || strings.HasPrefix(name, "__no_") {
		return false
	}
	isKey := hasSuffix(name, keyNames...) ||
		strings.HasSuffix(name, "_key") && !hasSuffix(name, "__key", "cache_key", "sort_key", "project_key")
	return isKey || isPasswordName(name) ||
		hasSuffix(name, "token", "secret", "credential", "credentials", "authorization", "cookie", "_pat", "_auth")
}

func isPasswordName(name string) bool {
	return hasSuffix(strings.ToLower(name), "password", "passwd", "passphrase", "_pass", "-pass", "_pwd")
}

// Values gives the credentials in s that a name or a pattern marks, and then those in addresses.
func Values(s string) []Value {
	return slices.Concat(namedValues(s), patternValues(s, patterns), userInfos(s, false))
}

// RandomValues is [Values] for a text that may be full of examples and data, so that only a random
// value under a name that leaves no doubt counts. It leaves the passwords of addresses to a [Searcher].
func RandomValues(s string) []Value {
	isDoubtful := func(v Value) bool {
		// Data is full of members such as row_key, and links that are meant to be shared have a key or a sig.
		name := strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(v.Name))
		isAnyKey := strings.HasSuffix(name, "key") && !hasSuffix(name, keyNames...) && count(v.Name, isLower) > 0
		isNonce := hasSuffix(name, nonceNames...)
		hasVagueName := isAnyKey || isNonce || !IsName(v.Name)
		isVague := v.Place != Flag && hasVagueName
		value := s[v.Start:v.End]
		return isVague || isPublic(name, value) || !LooksRandom(passwordOf(value))
	}
	return append(slices.DeleteFunc(namedValues(s), isDoubtful), patternValues(s, patterns)...)
}

// isPublic holds for what is as random as a credential, and meant to be shared: the fingerprint of an
// OpenPGP key, the address of an Ethereum token, and a payment page's publishable key.
func isPublic(name, value string) bool {
	const fingerprintLength = 40
	isShort := len(strings.TrimPrefix(value, "0x")) <= fingerprintLength
	isFingerprint := isShort && hasSuffix(name, "recvkey", "gpgkey", "pgpkey", "signingkey")
	isAddress := strings.HasPrefix(value, "0x") && len(value) == len("0x")+fingerprintLength
	isPublishable := hasPrefix(value, "pk_test_", "pk_live_") || strings.Contains(name, "publishable")
	return isFingerprint || isAddress || isPublishable
}

func namedValues(s string) (values []Value) {
	for at := 0; at < len(s); {
		end := at
		for end < len(s) && isNameByte[s[end]] {
			end++
		}
		if end == at || !mayHaveValue(s, at, end) {
			at = end + 1
			continue
		}
		v, found := valueOfName(s, at, end)
		if !found {
			at = end
			// Reading a long run again for each name in it would be a thousand times slower.
			if v.End-v.Start > 100 {
				at = v.End
			}
			continue
		}
		values = append(values, v)
		if added, found := replacement(s, v); found {
			values = append(values, added)
		}
		at = v.End
	}
	return values
}

// isNameByte is a table because it is asked of every byte, and a look-up is faster than a search of the signs.
var isNameByte = func() (table [256]bool) {
	for c := range table {
		table[c] = isIn(byte(c), "_-")
	}
	return table
}()

// mayHaveValue holds for a flag, and for a word that a colon or an equals sign follows. It spares
// nearly every word of a text the slower tests.
func mayHaveValue(s string, start, end int) bool {
	for end < len(s) && (s[end] == ' ' || s[end] == '\t' || s[end] == '"' || s[end] == '\'' || s[end] == '\\') {
		end++
	}
	return s[start] == '-' || end < len(s) && (s[end] == ':' || s[end] == '=')
}

// valueOfName gives the credential that follows the word from start to end, if that word names one.
func valueOfName(s string, start, end int) (Value, bool) {
	v := Value{Name: s[start:end]}
	before := s[:start]
	switch {
	case hasSuffix(before, "?", "&", "&amp;"):
		v.Place = Query
	case strings.HasSuffix(before, "/"):
		// The word is part of a path or of a reference.
		return v, false
	case strings.HasPrefix(v.Name, "--"), v.Name[0] == '-' && hasSuffix(before, " ", `"`, "'"):
		v.Place = Flag
	}
	gap := gapAt(s, end)
	isDefault := strings.HasSuffix(before, "${") && strings.HasPrefix(s[end:], ":-")
	if isDefault {
		gap = ":-"
	}
	isShortParameter := v.Place == Query && (v.Name == "key" || v.Name == "sig" || v.Name == "auth")
	isShortFlag := v.Name == "--key"
	isNamed := isShortParameter || isShortFlag || IsName(v.Name)
	if !isNamed || !isDefault && !v.isJoinedBy(gap) {
		return v, false
	}
	v.Start = len(s) - len(withoutVariable(withoutScheme(s[end+len(gap):])))
	v, found := v.measure(s)
	// Many programs take a --key that is only the name of something.
	return v, found && (!isShortFlag || LooksRandom(s[v.Start:v.End]))
}

// withoutVariable drops the start of ${NAME:-default}, since the default ships as any literal does.
func withoutVariable(value string) string {
	if !strings.HasPrefix(value, "${") {
		return value
	}
	if fallback, hasDefault := strings.CutPrefix(value[runEnd(value, 2, "_."):], ":-"); hasDefault {
		return fallback
	}
	return value
}

// withoutScheme drops the word that stands before the credential in an Authorization header.
func withoutScheme(value string) string {
	for _, scheme := range []string{"Bearer ", "bearer ", "Basic ", "Token ", "token "} {
		value = strings.TrimPrefix(value, scheme)
	}
	return value
}

// gapAt gives the blanks, quotes and punctuation that may stand between a name and its value.
func gapAt(s string, from int) string {
	const longest = 200
	end := from
	for end < min(len(s), from+longest) {
		isItemOrPatchSign := strings.HasPrefix(s[end:], "- ") || strings.HasPrefix(s[end:], "-\t") ||
			s[end] == '+' && s[end-1] == '\n'
		if !isItemOrPatchSign && strings.IndexByte(" \t\r\n\"'\\,:=", s[end]) < 0 {
			break
		}
		end++
	}
	return s[from:end]
}

// isJoinedBy reports whether what follows the gap is the name's value, and not the next command or word.
func (v Value) isJoinedBy(gap string) bool {
	signs := strings.Trim(gap, " \t\"'\\")
	// A shell runs the word that follows NAME= and a space, or an empty string.
	endsEmpty := strings.HasPrefix(gap, "= ") || containsAny(gap, `""`, "''")
	// The backslash starts an escape such as \n, which may end the command.
	startsEscape := strings.HasSuffix(gap, `\`)
	switch {
	case endsEmpty || startsEscape:
		return false
	case signs == "=":
		return true
	case v.Place == Flag && strings.Contains(gap, "\n"):
		return containsAny(gap, ",", "- ", "\\\n")
	case v.Place == Flag:
		return gap != "" && (signs == "" || signs == ",")
	}
	// In my-token:abc the colon starts a tag, but in X-Token:abc it ends a header's name.
	isTag := gap == ":" && count(v.Name, isUpper) == 0
	return signs == ":" && !isTag
}

// measure finds the end of the value, and reports whether it is a plain credential.
func (v Value) measure(s string) (Value, bool) {
	const longest = 8 << 10
	punctuation := "_+/=.~%:-"
	if isPasswordName(v.Name) {
		punctuation += "!@#^*$"
	}
	v.End = runEnd(s[:min(len(s), v.Start+longest)], v.Start, punctuation)
	// A full stop or a colon ends the sentence, and is no part of the value.
	if v.End > v.Start && hasSuffix(s[:v.End], ".", ":") && !strings.HasSuffix(s[:v.End], "..") {
		v.End--
	}
	value, rest := s[v.Start:v.End], s[v.End:]
	isWhole := rest == "" || strings.IndexByte(" \t\r\n\"'`\\,;&|)}]<>#.:", rest[0]) >= 0
	startsSentence := v.Place == Member && count(value, isLetter) == len(value) && strings.HasPrefix(rest, " ")
	return v, isWhole && !startsSentence && isPlain(v.Name, value)
}

// replacement gives the new value of a flag in a patch, where it stands on the line after the old one.
func replacement(s string, old Value) (Value, bool) {
	gap := gapAt(s, old.End)
	isOnRemovedLine := strings.Contains(s[max(0, old.Start-80):old.Start], "\n-")
	if old.Place != Flag || !isOnRemovedLine || !strings.Contains(gap, "\n+") {
		return old, false
	}
	old.Start = old.End + len(gap)
	added, found := old.measure(s)
	return added, found && LooksRandom(s[added.Start:added.End])
}
