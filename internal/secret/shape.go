package secret

import (
	"encoding/base64"
	"slices"
	"strings"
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

func hasSuffix(s string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(s, suffix) })
}

// IsPlaceholder reports whether a value is empty, refers to a variable, or is there to be replaced.
func IsPlaceholder(value string) bool {
	lower := strings.ToLower(value)
	isVariable := strings.HasPrefix(value, "$") && runEnd(value, 1, "_") == len(value) ||
		strings.HasPrefix(value, "%") && strings.HasSuffix(value, "%") ||
		containsAny(value, "${", "{{", "$(")
	isBracketed := strings.Contains(value, "<") && strings.Contains(value, ">")
	// A long random token holds xxxx now and then, so it takes more of them to make that one a placeholder.
	isCrossedOut := strings.Contains(lower, "xxxxxx") || len(value) < 24 && strings.Contains(lower, "xxxx")
	isInstruction := containsAny(lower, "...", "…", "***", "your-", "your_", "your ", "placeholder", "redacted",
		"changeme", "change-me", "change_me", "change me", "replace-", "replace_", "replace ") ||
		hasSuffix(lower, "-here", "_here", " here", "example", "examplekey")
	firstWord := lower[:runEnd(lower, 0, "")]
	isStandIn := slices.Contains([]string{"example", "dummy", "todo", "none", "null", "password"}, firstWord)
	return value == "" || isVariable || isBracketed || isCrossedOut || isInstruction || isStandIn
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
	return len(value) >= 16 && isJumbled(value) && !isMadeUp(value)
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

// isPlain holds for a value that can only be a credential. It is no word, variable, path, file or host.
func isPlain(value string) bool {
	if value == "" || strings.IndexByte("./~-%@#", value[0]) >= 0 {
		return false
	}
	letters := count(value, isLetter)
	isWord := letters+strings.Count(value, "-")+strings.Count(value, "_") == len(value) && len(value) < 12
	isVariable := strings.Contains(value, "_") && count(value, isUpper)+strings.Count(value, "_") == len(value)
	isBase64 := len(value) >= 32 && hasBothCases(value)
	isPath := strings.Contains(value, "/") && !isBase64
	ending := value[strings.LastIndexByte(value, '.')+1:]
	isFileOrHost := ending != value && (len(ending) < 16 || count(ending, isLower) == len(ending))
	return !isWord && !isVariable && !isPath && !isFileOrHost && !IsPlaceholder(value)
}

// encodesText holds for a sentence or a command line in base64 or in a URL's escapes.
func encodesText(value string) bool {
	if strings.Count(value, "%20") > 1 {
		return true
	}
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(value, "="))
	isText := func(c byte) bool { return ' ' <= c && c <= '~' || c == '\n' || c == '\t' }
	return err == nil && len(decoded) >= 9 && count(string(decoded), isText) == len(decoded) &&
		slices.Contains(decoded, ' ')
}
