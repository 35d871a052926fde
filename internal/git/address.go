package git

import (
	"fmt"
	"net"
	"net/url"
	"strings"
	"unicode"

	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/secret"
)

var (
	onGitHub = lazy.Regexp(`^[A-Za-z0-9][\w-]*/\w[\w.-]*$|^[A-Za-z0-9][\w-]*/\.\w[\w.-]*$`)
	// scpForm is git's short form for SSH. It needs a user here, so that nothing else can pass for it.
	scpForm  = lazy.Regexp(`^\w[\w.-]*@\w[\w.-]*:[\w~/][\w.~/+-]*$`)
	hostName = lazy.Regexp(`^[\w:][\w.:-]*$`)
	refName  = lazy.Regexp(`^[\pL\pN_][\pL\pN_./@+#=,-]*$`)
	webURL   = lazy.Regexp(`(?i)https?://[^\s']+`)
)

// withoutLogins takes the user and the query out of each HTTP address in a message, since either may be a token.
func withoutLogins(message string) string {
	return webURL().ReplaceAllStringFunc(message, secret.PublicAddress)
}

// Address gives the URL of a repository on another machine. OWNER/REPO is one on GitHub. It refuses whatever git could
// take for a local path, an option or a program to run, and what anyone on the way could answer.
func Address(written string) (string, error) {
	switch {
	case onGitHub().MatchString(written):
		return "https://github.com/" + strings.TrimSuffix(written, ".git") + ".git", nil
	case scpForm().MatchString(written):
		return written, nil
	}
	refusal := fmt.Errorf("the address %.200q is not HTTPS, SSH or OWNER/REPO", withoutLogins(written))
	// Parse lets a line break through in a fragment, and git talks to its helpers in lines.
	if strings.ContainsFunc(written, unicode.IsControl) {
		return "", refusal
	}
	parsed, err := url.Parse(written)
	if err != nil || !hostName().MatchString(parsed.Hostname()) || !strings.HasPrefix(written, parsed.Scheme+"://") {
		return "", refusal
	}
	isSecure := parsed.Scheme == "https" || (parsed.Scheme == "ssh" && !strings.HasPrefix(parsed.User.Username(), "-"))
	isLoopback := parsed.Hostname() == "localhost" || net.ParseIP(parsed.Hostname()).IsLoopback()
	if isSecure || (parsed.Scheme == "http" && isLoopback) {
		return written, nil
	}
	return "", refusal
}

// CheckRef refuses what git would take for more than the name of a branch, a tag or a commit. The empty name passes.
func CheckRef(name string) error {
	if name != "" && (!refName().MatchString(name) || strings.Contains(name, "..")) {
		return fmt.Errorf("%.200q is not the name of a branch or a tag", name)
	}
	return nil
}
