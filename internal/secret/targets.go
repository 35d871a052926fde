package secret

import (
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/lazy"
)

// runner matches the end of a text after which the name of a package follows, on a command line or in a list.
var runner = lazy.Regexp(`(?:\b(?:npx|pnpx|bunx|uvx|dlx|pipx run|install)|[ "'](?:-y|--yes|--package|--from))` +
	`(?: -g| -q)?["', \t\r\n+]+(?:@[\w.-]+/)?$`)

func followsRunner(before string) bool {
	const longest = 80
	return runner().MatchString(before[max(0, len(before)-longest):])
}

// withoutTargets drops the spans that are part of the name of a host, a file or a package, since
// those say what runs and where it connects.
func withoutTargets(s string, spans []span) []span {
	const punctuation, longestName = "._-", 255
	return slices.DeleteFunc(spans, func(part span) bool {
		start := part.start
		for start > max(0, part.start-longestName) && isIn(s[start-1], punctuation) {
			start--
		}
		end := runEnd(s[:min(len(s), part.end+longestName)], part.start, punctuation)
		before, name, after := s[:start], s[start:end], s[end:]
		hasPort := len(after) > 1 && after[0] == ':' && isDigit(after[1])
		isUser := hasPrefix(after, "@", ":") && !hasPort
		isHost := hasSuffix(before, "://", "@") && !isUser
		return isHost || endsLikeDomain(name) || followsRunner(before)
	})
}

// withoutUsed drops the values of variables that the text goes on to use, since it may run or install them.
// A random value is far more likely a credential, so it is dropped only if it is used as a package.
func withoutUsed(s string, values []Value) []Value {
	if len(values) == 0 {
		return nil
	}
	isUsed, isPackage := map[string]bool{}, map[string]bool{}
	for at := range len(s) {
		if s[at] != '$' {
			continue
		}
		rest := strings.TrimPrefix(s[at+1:], "{")
		name := rest[:runEnd(rest, 0, "_")]
		// In ${NAME:-value} the variable is only given a default, unless a runner takes it.
		isDefault := strings.HasPrefix(rest[len(name):], ":-")
		isUsed[name] = isUsed[name] || !isDefault
		isPackage[name] = isPackage[name] || followsRunner(s[:at])
	}
	return slices.DeleteFunc(values, func(v Value) bool {
		return isPackage[v.Name] || isUsed[v.Name] && !LooksRandom(s[v.Start:v.End])
	})
}
