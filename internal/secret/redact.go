// Package secret finds credentials in files, and hides them in what is shown.
package secret

import (
	"cmp"
	"slices"
	"strings"
)

// Hidden stands in the place of a secret.
const Hidden = "[redacted]"

// A span is the part of a text from start to end.
type span struct{ start, end int }

// Redact hides the credentials in s: well-known tokens, private keys, the passwords of addresses, and the values of
// parameters, flags, variables and members with a secret's name. It is idempotent, and takes linear time.
//
// The text may come from someone who wants a command or an instruction to go unseen. So Redact
// hides only runs with no space and nothing that a shell would run, and leaves any phrase in them.
func Redact(s string) string {
	// Hiding one secret changes what stands around the next, if nothing parts the two. So the
	// passes go on until the text is stable, and their bound keeps the time linear.
	const mostPasses = 8
	for range mostPasses {
		redacted := redactOnce(s)
		if redacted == s {
			break
		}
		s = redacted
	}
	return s
}

func redactOnce(s string) string {
	s = hide(s, withoutTargets(s, tokenSpans(s)), keepingPhrases)
	s = hide(s, keySpans(s), keepingPhrases)
	s = hide(s, spansOf(userInfos(s, false)), keepingCommands)
	s = hide(s, spansOf(withoutUsed(s, namedValues(s))), keepingPhrases)
	marked := append(patternValues(s, patterns), patternValues(s, loginPatterns)...)
	return hide(s, withoutTargets(s, spansOf(marked)), keepingPhrases)
}

// RedactError is [Redact] for the message of an error, which may echo an address that the user
// typed. The password in that is hidden whatever it holds.
func RedactError(s string) string {
	return Redact(hide(s, spansOf(userInfos(s, true)), func(string) string { return Hidden }))
}

func spansOf(values []Value) []span {
	spans := make([]span, len(values))
	for i, v := range values {
		spans[i] = span{v.Start, v.End}
	}
	return spans
}

// hide replaces each span of s with what cover makes of it.
func hide(s string, spans []span, cover func(string) string) string {
	if len(spans) == 0 {
		return s
	}
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	done := 0
	for _, next := range spans {
		if next.end <= done {
			continue
		}
		start := max(next.start, done)
		out.WriteString(s[done:start])
		out.WriteString(cover(s[start:next.end]))
		done = next.end
	}
	out.WriteString(s[done:])
	return out.String()
}

// keepingCommands hides the password of an address, except for what a shell would run if it met the address unquoted.
// What follows the last operator runs on into the host, so it cannot name a program.
func keepingCommands(password string) string {
	const operators, shortest = ";&|<>`", 4
	first, last := strings.IndexAny(password, operators), strings.LastIndexAny(password, operators)
	if first == last {
		return keepingPhrases(password)
	}
	cover := func(part string) string {
		if len(part) < shortest {
			return part
		}
		return keepingPhrases(part)
	}
	return cover(password[:first]) + password[first:last+1] + cover(password[last+1:])
}

// keepingPhrases hides all of a value but what reads as words. If a real token happens to
// hold a phrase, the rest of it is still hidden.
func keepingPhrases(value string) string {
	if encodesText(value) {
		return value
	}
	start, end := firstPhrase(value)
	if start == end {
		return Hidden
	}
	// What is this short beside a phrase may be a word of it, and is too little to be a secret.
	const shortest = 12
	cover := func(part string) string {
		if len(part) < shortest {
			return part
		}
		return Hidden
	}
	var out strings.Builder
	for start < end {
		out.WriteString(cover(value[:start]) + value[start:end])
		value = value[end:]
		start, end = firstPhrase(value)
	}
	return out.String() + cover(value)
}

// tokenSpans gives the bodies of well-known tokens. A prefix stays, to say what kind of token it was, or which host.
func tokenSpans(s string) (spans []span) {
	data := []byte(s)
	read := 0
	for at, a := range anchorsIn(data, 0) {
		if at < read {
			continue
		}
		body := a.body(data, at)
		if body == "" {
			continue
		}
		start := at + len(a.literal)
		read = start + len(body)
		if !isMadeUp(body) {
			spans = append(spans, span{start, read})
		}
	}
	return spans
}
