package secret

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/lazy"
)

func isLower(c byte) bool  { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return isLower(c) || isUpper(c) }

// isIn reports whether c is a letter, a digit or one of punctuation.
func isIn(c byte, punctuation string) bool {
	return isLetter(c) || isDigit(c) || strings.IndexByte(punctuation, c) >= 0
}

// runEnd gives the end of the letters, digits and punctuation that start at from.
func runEnd(s string, from int, punctuation string) int {
	for from < len(s) && isIn(s[from], punctuation) {
		from++
	}
	return from
}

func count(s string, is func(byte) bool) (n int) {
	for i := range len(s) {
		if is(s[i]) {
			n++
		}
	}
	return n
}

func hasBothCases(s string) bool { return count(s, isLower) > 0 && count(s, isUpper) > 0 }

func containsAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}

func hasPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}

func hasSuffix(s string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(s, suffix) })
}

// refersToVariable holds for a value that a shell, a client or a template fills in.
func refersToVariable(value string) bool {
	_, name, hasDollar := strings.Cut(value, "$")
	isName := hasDollar && name != "" && !isDigit(name[0]) && runEnd(name, 0, "_") == len(name)
	// A password may hold a dollar sign too, and then digits and both cases tend to follow.
	isWhole := isName && value[0] == '$' && (!hasBothCases(name) || count(name, isDigit) == 0)
	isEnding := isName && len(name) > 3 && count(name, isUpper)+strings.Count(name, "_") == len(name)
	isWindows := strings.HasPrefix(value, "%") && strings.HasSuffix(value, "%")
	isTemplate := strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}")
	_, command, _ := strings.Cut(value, "$(")
	isExpanded := containsAny(value, "${", "{{") || strings.Contains(command, ")")
	return isWhole || isEnding || isWindows || isTemplate || isExpanded
}

// IsPlaceholder reports whether a value is empty, refers to a variable, or is there to be replaced.
func IsPlaceholder(value string) bool {
	lower := strings.ToLower(value)
	isBracketed := strings.Contains(value, "<") && strings.Contains(value, ">")
	// A long random token holds xxxx now and then, so it takes more of them to make that one a placeholder.
	isCrossedOut := strings.Contains(lower, "xxxxxx") || len(value) < 24 && strings.Contains(lower, "xxxx")
	isInstruction := containsAny(lower, "...", "…", "***", "your-", "your_", "your ", "placeholder", "redacted",
		"changeme", "change-me", "change_me", "change me", "replace-", "replace_", "replace ") ||
		hasSuffix(lower, "-here", "_here", " here", "example", "examplekey")
	firstWord := lower[:runEnd(lower, 0, "_")]
	isStandIn := slices.Contains([]string{"example", "dummy", "todo", "none", "null"}, firstWord) || lower == "password"
	return value == "" || refersToVariable(value) || isBracketed || isCrossedOut || isInstruction || isStandIn
}

// isMadeUp holds for the body of a token that only shows the form, as those in manuals do.
func isMadeUp(body string) bool {
	distinct := map[rune]bool{}
	for _, r := range body {
		distinct[r] = true
	}
	isBlank := len(distinct) < 2 || strings.Contains(body, "00000000")
	start, end := firstPhrase(body)
	isMostlyWords := 4*(end-start) > 3*len(body)
	return isBlank || isMostlyWords || IsPlaceholder(body) || strings.Contains(body, "EXAMPLE")
}

// LooksRandom holds for a value that a machine made, and not a person who needed an example.
func LooksRandom(value string) bool {
	isCounting := containsAny(strings.ToLower(value), "abc123", "abcdef", "1234567", "a1b2c3")
	// Names in code change case often too, but hold few digits and are seldom this long.
	isLongEnough := len(value) >= 24 || len(value) >= 16 && count(value, isDigit) > 0
	return isLongEnough && !isCounting && isJumbled(value) && !isMadeUp(value)
}

// isJumbled holds if digits, capitals and small letters take turns more often than they do in names and words.
func isJumbled(value string) bool {
	digitChanges, caseChanges := 0, 0
	for i := 1; i < len(value); i++ {
		if isDigit(value[i]) != isDigit(value[i-1]) {
			digitChanges++
		}
		if isUpper(value[i]) != isUpper(value[i-1]) {
			caseChanges++
		}
	}
	return digitChanges >= max(4, len(value)/8) || 3*caseChanges >= len(value)
}

// modes are what people set a credential's variable to when a server needs none.
var modes = []string{
	"disabled", "required", "optional", "anonymous", "not-needed", "not-required", "not-used", "no-key-required",
	"lm-studio", "lmstudio",
}

// keyFiles are the endings of files that hold credentials, which a setting may name in their place.
var keyFiles = []string{".json", ".pem", ".key", ".p8", ".p12", ".pfx", ".txt", ".yaml", ".yml", ".toml", ".env"}

// IsCredential reports whether the whole value of a setting with that name is a credential. Every literal
// is one, unless it evidently says where a credential is, or that there is none.
func IsCredential(name, value string) bool {
	return IsName(name) && isLiteral(name, withoutScheme(value))
}

func isLiteral(name, value string) bool {
	least := 8
	if isPasswordName(name) {
		least = 6
	}
	if len(value) < least || IsPlaceholder(value) {
		return false
	}
	isPath := strings.IndexByte("./~", value[0]) >= 0 && !isBase64(value)
	isFile := hasSuffix(value, keyFiles...) || hasPrefix(value, "id_rsa", "id_ed25519", "id_ecdsa")
	isAddress := strings.HasPrefix(value[runEnd(value, 0, "+-"):], "://")
	isVariable := strings.Contains(value, "_") && count(value, isUpper)+strings.Count(value, "_") == len(value)
	isMode := slices.Contains(modes, strings.ReplaceAll(strings.ToLower(value), "_", "-")) ||
		strings.HasSuffix(value, "Credential") || hasSuffix(name, "_AUTH", "_auth", "-auth") && isWord(value)
	return !isPath && !isFile && !isAddress && !isVariable && !isMode
}

func isWord(value string) bool {
	return len(value) < 12 && count(value, isLetter)+strings.Count(value, "-")+strings.Count(value, "_") == len(value)
}

func isBase64(value string) bool {
	return len(value) >= 32 && runEnd(value, 0, "+/=") == len(value) && count(value, isDigit) > 0 && LooksRandom(value)
}

// isPlain is [IsCredential] for a run in free text, where the word after a name may be the next
// argument, a path, a host or a piece of code.
func isPlain(name, value string) bool {
	if !isLiteral(name, value) || strings.IndexByte("-%@#:$", value[0]) >= 0 {
		return false
	}
	isLongToken := len(value) >= 32 && hasBothCases(value)
	isPath := strings.Contains(value, "/") && !isLongToken
	// Dots and colons join the parts of hosts and of code, and a token that has them has a random part too.
	parts := strings.FieldsFunc(value, func(r rune) bool { return r == '.' || r == ':' })
	isCompound := len(parts) > 1 && !slices.ContainsFunc(parts, LooksRandom)
	host, _, _ := strings.Cut(value, ":")
	isDigest := hasPrefix(value, "sha256:", "sha512:")
	return !isWord(value) && !isPath && !isCompound && !endsLikeDomain(host) && !isDigest
}

// passwordOf gives the password of a Basic login, whose base64 looks random whatever it holds. Other values stay.
func passwordOf(value string) string {
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(value, "="))
	_, password, isLogin := strings.Cut(string(decoded), ":")
	if err != nil || !isLogin || count(string(decoded), isText) < len(decoded) {
		return value
	}
	return password
}

func isText(c byte) bool { return ' ' <= c && c <= '~' || c == '\n' || c == '\t' }

// onlyKey matches a private key in PEM with nothing beside it, such as a kubeconfig holds in base64.
var onlyKey = lazy.Regexp(`^-----BEGIN \w* ?PRIVATE KEY-----[\w+/=\r\n]+-----END \w* ?PRIVATE KEY-----\s*$`)

// encodesText holds for a sentence or a command line in base64 or in a URL's escapes.
func encodesText(value string) bool {
	if strings.Count(value, "%20") > 1 {
		return true
	}
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(value, "="))
	return err == nil && len(decoded) >= 9 && count(string(decoded), isText) == len(decoded) &&
		slices.Contains(decoded, ' ') && !onlyKey().Match(decoded)
}
