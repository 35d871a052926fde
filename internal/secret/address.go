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
	for at := 0; at < len(s); {
		hasScheme := strings.HasSuffix(s[:at], "://")
		separators := " \t\r\n\"'`<>(){}[]|;&,\\"
		switch {
		case anyPassword:
			separators = " \t\r\n\""
		case hasScheme:
			// The scheme shows that this is an address, so its password may hold nearly anything.
			separators = " \t\r\n\"/"
		}
		end := wordEnd(s, at, separators)
		if v, found := userInfo(s[at:end], hasScheme, anyPassword); found {
			v.Start += at
			v.End += at
			values = append(values, v)
		}
		at = max(end, at+1)
	}
	return values
}

// wordEnd gives the place of the next separator, or the place after the next :// if that comes first.
func wordEnd(s string, from int, separators string) int {
	for at := from; at < len(s); at++ {
		switch {
		case strings.HasPrefix(s[at:], "://"):
			return at + len("://")
		case strings.HasPrefix(s[at:], "@["):
			// The bracket of an IPv6 address shows that a host follows.
			at++
		case strings.IndexByte(separators, s[at]) >= 0:
			return at
		case strings.HasPrefix(s[at:], `\"`):
			// An escaped quote does not end a string.
			at++
		}
	}
	return len(s)
}

// HasPassword reports whether an address that someone typed has a password before its host.
func HasPassword(address string) bool { return len(userInfos(address, true)) > 0 }

// userInfo looks at one word that starts where a user's name would.
func userInfo(word string, hasScheme, anyPassword bool) (Value, bool) {
	authority := word
	if end := strings.IndexAny(word, "/?#"); end >= 0 && !anyPassword && !hasScheme {
		authority = word[:end]
	}
	at := loginEnd(authority)
	// A host of one word looks like the tag in npm:tool@latest, which only an error can afford to hide.
	needsEvidentHost := !hasScheme && !anyPassword
	if at <= 0 || needsEvidentHost && !startsWithHost(word[at+1:]) {
		return Value{}, false
	}
	user, password, _ := strings.Cut(word[:at], ":")
	isToken := hasScheme && len(user) >= 20 && runEnd(user, 0, "_-") == len(user) && isPlain("", user)
	hasNoRealPassword := password == "" || password == "x-oauth-basic"
	if isToken && hasNoRealPassword {
		return Value{Place: UserInfo, End: len(user)}, true
	}
	name := user[strings.LastIndexAny(user, "='(")+1:]
	isVariable := refersToVariable(password) && (!anyPassword || hasPrefix(password, "$", "{"))
	isReference := strings.Contains(name, "/") || !hasScheme && isTagged(name, password, word[at+1:])
	if password == "" || isVariable || isReference || isPortOrPath(user, password, anyPassword) {
		return Value{}, false
	}
	return Value{Place: UserInfo, Name: name, Start: len(user) + 1, End: at}, true
}

// loginEnd gives the place of the @ that ends a login, or -1. A password may hold an @, but never a domain after it.
func loginEnd(authority string) int {
	end := -1
	colon := strings.IndexByte(authority, ':')
	for at := range len(authority) {
		if authority[at] != '@' || isPin(authority[at+1:]) {
			continue
		}
		end = at
		host := authority[at+1 : runEnd(authority, at+1, "._-")]
		followsPassword := colon >= 0 && colon < at
		if followsPassword && endsLikeDomain(host) {
			break
		}
	}
	return end
}

// isTagged holds if name:middle@rest is a reference to a package or a repository, and no login.
func isTagged(name, middle, rest string) bool {
	number := strings.TrimPrefix(middle, "v")
	major, _, hasMinor := strings.Cut(number, ".")
	isVersion := hasMinor && major != "" && count(major, isDigit) == len(major)
	isTag := isVersion || middle == "latest" || rest[:runEnd(rest, 0, "-")] == "latest"
	return slices.Contains(notUsers, name) || strings.HasPrefix(name, "git@") || isTag && !startsWithHost(rest)
}

// isPortOrPath holds if what stands in the place of a password belongs to the host or the drive before it.
func isPortOrPath(user, password string, anyPassword bool) bool {
	afterPort := strings.TrimLeft(password, "0123456789")
	port := strings.TrimSuffix(password, afterPort)
	isDrive := len(user) == 1 && strings.HasPrefix(password, `\`)
	isPath := strings.HasPrefix(afterPort, "/") || isDrive
	if isPath || anyPassword {
		return isPath
	}
	// An address in a list, a sentence or a command line may end before the colon, or after a port.
	isIPv6 := strings.HasPrefix(user, "[")
	endsBeforeColon := isIPv6 || strings.ContainsAny(user, `?#,;|\`) || strings.HasSuffix(user, "'")
	isUsualPort := len(port) == 4 || port == "80" || port == "443"
	endsItem := isUsualPort && hasPrefix(afterPort, ",", "'", "`", `\`)
	isHostAndPort := port != "" && startsWithHost(user)
	endsHost := isHostAndPort && hasPrefix(afterPort, "?", "#", ";", "&", "|", ")", ",", "'", `\`)
	return endsBeforeColon || endsItem || endsHost
}

// isPin holds for what follows the @ of a reference, if it is a digest or a range of versions.
func isPin(s string) bool {
	isRange := s == "" || strings.IndexByte("^~<>=*", s[0]) >= 0
	afterMajor := strings.TrimLeft(s, "0123456789")
	startsName := afterMajor != "" && isLetter(afterMajor[0])
	isVersion := afterMajor != s && !startsName && !startsWithHost(s)
	return isRange || isVersion || strings.HasPrefix(s, "sha256:") || strings.HasPrefix(s, "sha512:")
}

// startsWithHost tells a host from the version or the tag that may follow the @ of a package's name.
func startsWithHost(s string) bool {
	end := runEnd(s, 0, "._-")
	host, rest := strings.TrimSuffix(s[:end], "."), s[end:]
	if host == "" {
		return strings.HasPrefix(rest, "[")
	}
	hasPort := len(rest) > 1 && rest[0] == ':' && isDigit(rest[1])
	isName := endsLikeDomain(host) || host == "localhost"
	return isName || hasPort || net.ParseIP(host) != nil || strings.HasPrefix(rest, "/")
}

// endsLikeDomain holds for a name whose last part is a word after a dot, as in the name of a host or a file.
func endsLikeDomain(name string) bool {
	ending := name[strings.LastIndexByte(name, '.')+1:]
	return ending != name && len(ending) > 1 && len(ending) < 16 && count(ending, isLetter) == len(ending)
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
