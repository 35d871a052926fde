package secret

import (
	"net"
	"slices"
	"strings"
)

// notUsers are schemes that take no slashes, so that mailto:ann@example.com only looks like a login.
var notUsers = []string{"mailto", "oci", "npm", "jsr", "file", "sip", "xmpp", "acct", "serviceAccount"}

// userInfos gives the passwords in addresses, and the tokens that stand in place of a user.
// With anyPassword, a password may hold even what a shell would run.
func userInfos(s string, anyPassword bool) (values []Value) {
	if !strings.Contains(s, "@") {
		return nil
	}
	separators := " \t\r\n\"'`<>(){}[]|;&,\\"
	if anyPassword {
		separators = " \t\r\n\""
	}
	for at := 0; at < len(s); at++ {
		length := strings.IndexAny(s[at:], separators)
		if length < 0 {
			length = len(s) - at
		}
		// The bracket of an IPv6 address is a separator, but it shows that a host follows.
		end := at + length
		if strings.HasSuffix(s[at:end], "@") && strings.HasPrefix(s[end:], "[") {
			end++
		}
		for _, part := range strings.SplitAfter(s[at:end], "://") {
			hasScheme := strings.HasSuffix(s[:at], "://")
			if v, found := userInfo(part, hasScheme, anyPassword); found {
				v.Start += at
				v.End += at
				values = append(values, v)
			}
			at += len(part)
		}
	}
	return values
}

// HasPassword reports whether an address that someone typed has a password before its host.
func HasPassword(address string) bool { return len(userInfos(address, true)) > 0 }

// userInfo looks at one word that starts where a user's name would.
func userInfo(word string, hasScheme, anyPassword bool) (Value, bool) {
	authority := word
	if end := strings.IndexAny(word, "/?#"); end >= 0 && !anyPassword {
		authority = word[:end]
	}
	at := strings.LastIndexByte(authority, '@')
	for at > 0 && isPin(word[at+1:]) {
		at = strings.LastIndexByte(authority[:at], '@')
	}
	// A host of one word looks like the tag in npm:tool@latest, which only an error can afford to hide.
	needsEvidentHost := !hasScheme && !anyPassword
	if at <= 0 || needsEvidentHost && !startsWithHost(word[at+1:]) {
		return Value{}, false
	}
	user, password, hasPassword := strings.Cut(word[:at], ":")
	isToken := hasScheme && len(user) >= 20 && runEnd(user, 0, "_-") == len(user) && isPlain(user)
	if isToken && (!hasPassword || password == "" || password == "x-oauth-basic") {
		return Value{Place: UserInfo, End: len(user)}, true
	}
	name := user[strings.LastIndexAny(user, "='(")+1:]
	firstElement, _, hasPath := strings.Cut(password, "/")
	isPortOrPath := hasPath && count(firstElement, isDigit) == len(firstElement) || strings.HasPrefix(password, `\`)
	isReference := strings.Contains(name, "/") || !hasScheme && slices.Contains(notUsers, name)
	isVariable := strings.HasPrefix(password, "$") && IsPlaceholder(password) || strings.HasPrefix(password, "{{")
	if password == "" || isPortOrPath || isReference || isVariable {
		return Value{}, false
	}
	return Value{Place: UserInfo, Name: name, Start: len(user) + 1, End: at}, true
}

// isPin holds for what follows the @ of a reference, if it is a digest or a range of versions.
func isPin(s string) bool {
	isRange := s == "" || strings.IndexByte("^~<>=*", s[0]) >= 0
	isVersion := s != "" && isDigit(s[0]) && !startsWithHost(s)
	return isRange || isVersion || strings.HasPrefix(s, "sha256:") || strings.HasPrefix(s, "sha512:")
}

// startsWithHost tells a host from the version or the tag that may follow the @ of a package's name.
func startsWithHost(s string) bool {
	end := runEnd(s, 0, "._-")
	host, rest := strings.TrimSuffix(s[:end], "."), s[end:]
	if host == "" {
		return strings.HasPrefix(rest, "[")
	}
	ending := host[strings.LastIndexByte(host, '.')+1:]
	isDomain := ending != host && len(ending) > 1 && count(ending, isLetter) == len(ending)
	hasPort := len(rest) > 1 && rest[0] == ':' && isDigit(rest[1])
	return isDomain || hasPort || host == "localhost" || net.ParseIP(host) != nil || strings.HasPrefix(rest, "/")
}

// PublicAddress gives the address of a repository without the parts that can hold a credential: user
// information, query and fragment. It needs no valid URL, since git takes more than that.
func PublicAddress(address string) string {
	scheme, rest, hasScheme := strings.Cut(strings.TrimSpace(address), "://")
	if !hasScheme || runEnd(scheme, 0, "+.-") < len(scheme) {
		scheme, rest = "", strings.TrimSpace(address)
	} else {
		scheme += "://"
	}
	// A password may hold any character, and a query may hold an @. What follows the last @
	// is kept only if no parameter stands before it, since it may be the rest of that one's value.
	withoutQuery := rest[:queryStart(rest)]
	at := strings.LastIndexByte(withoutQuery, '@')
	user, place := withoutQuery[:at+1], withoutQuery[at+1:]
	firstElement, _, hasPath := strings.Cut(user, "/")
	isInPath := hasPath && !strings.Contains(firstElement, "@") && !isLogin(firstElement)
	switch {
	case isInPath:
		place = withoutQuery
	case user == "git@":
		// This user is the same for everyone, and the scp form needs it.
		scheme += user
	}
	if end := strings.IndexAny(place, "?#;"); end >= 0 {
		place = place[:end]
	}
	return Redact(scheme + place)
}

// queryStart gives the place of the first ? or # that has a path before it and a parameter after it, or len(s).
func queryStart(s string) int {
	slash := strings.IndexByte(s, '/')
	for i := range len(s) {
		if s[i] != '?' && s[i] != '#' {
			continue
		}
		isParameter := strings.HasPrefix(s[runEnd(s, i+1, "_-"):], "=")
		mayBeInPassword := isLogin(s[:i]) && !strings.Contains(s[:i], "@") && (slash < 0 || slash > i)
		if isParameter && !mayBeInPassword {
			return i
		}
	}
	return len(s)
}

// isLogin tells user:password from a host with or without a port.
func isLogin(s string) bool {
	host, port, hasColon := strings.Cut(s, ":")
	isHostAndPort := count(port, isDigit) == len(port) && startsWithHost(host)
	return hasColon && !isHostAndPort
}
