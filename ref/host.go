package ref

import (
	"net/netip"
	"strings"

	"github.com/plugship/plugship/internal/lazy"
)

var (
	hostForm = lazy.Regexp(`(?i)^(?:[a-z0-9][\w-]*(?:\.[\w-]+)*\.?|\[[0-9a-f:.]+\])(?::0*[1-9]\d{0,4})?$`)
	// No domain ends in a number. Some resolvers read such a name as an address: 127.1, 0x7f.1, 2130706433.
	endsInNumber = lazy.Regexp(`(?:^|\.)(?:\d+|0x[0-9a-f]*)$`)
)

// isHost wants a dot, a port or localhost, by which acme/tool is told from a host and a repository.
// It takes an address only in a form that every resolver reads alike, so that none slips past a trust rule.
func isHost(s string) bool {
	if !hostForm().MatchString(s) {
		return false
	}
	name, port := splitHost(s)
	if strings.HasPrefix(name, "[") || endsInNumber().MatchString(name) {
		_, isAddress := address(name)
		return isAddress
	}
	return strings.Contains(name, ".") || port != "" || name == "localhost"
}

// splitHost gives the name in lowercase and without a last dot, and the port without leading zeros.
func splitHost(host string) (name, port string) {
	name = strings.ToLower(host)
	if at := strings.LastIndexByte(name, ':'); at > strings.LastIndexByte(name, ']') {
		name, port = name[:at], strings.TrimLeft(name[at+1:], "0")
	}
	return strings.TrimRight(name, "."), port
}

func joinHost(name, port string) string {
	if port == "" {
		return name
	}
	return name + ":" + port
}

func address(name string) (netip.Addr, bool) {
	parsed, err := netip.ParseAddr(strings.Trim(name, "[]"))
	return parsed.Unmap(), err == nil
}

// Host tidies HOST[:PORT] in the ways that never change which server is dialled.
func Host(host string) string {
	name, port := splitHost(host)
	if name == "index.docker.io" || name == "registry-1.docker.io" {
		name = "docker.io"
	}
	// Loopback is dialled with plain HTTP, where 443 is not the default. A name with no dot
	// needs its port to be a host.
	if port == "443" && strings.Contains(name, ".") && !IsLoopback(name) {
		port = ""
	}
	return joinHost(name, port)
}

// IsLoopback reports a HOST[:PORT] whose traffic certainly stays on this machine.
func IsLoopback(host string) bool {
	name, _ := splitHost(host)
	ip, isAddress := address(name)
	return name == "localhost" || (isAddress && ip.IsLoopback())
}

// Canonical gives all the spellings of a repository's name, or of a prefix, one form. It is for
// comparing, and never for dialling: each name of this machine becomes localhost, and the
// default ports of HTTP and HTTPS are dropped.
func Canonical(name string) string {
	if strings.HasPrefix(name, layoutScheme) && !isHost(strings.SplitN(name, "/", 2)[0]) {
		return name
	}
	host, rest, hasPath := strings.Cut(name, "/")
	host = canonicalHost(host)
	if !hasPath {
		return host
	}
	return host + "/" + rest
}

func canonicalHost(host string) string {
	name, port := splitHost(Host(host))
	if port == "80" || port == "443" {
		port = ""
	}
	ip, isAddress := address(name)
	switch {
	case ip.IsLoopback(), ip.IsUnspecified(), strings.HasSuffix(name, ".localhost"):
		name = "localhost"
	case isAddress && ip.Is6():
		name = "[" + ip.String() + "]"
	case isAddress:
		name = ip.String()
	}
	return joinHost(name, port)
}

// Same reports whether two names are spellings of one repository.
func Same(a, b string) bool { return a == b || Canonical(a) == Canonical(b) }

// Under reports whether a repository is at or under a prefix, by whole path elements.
func Under(repository, prefix string) bool {
	return strings.HasPrefix(Canonical(repository)+"/", Canonical(prefix)+"/")
}
