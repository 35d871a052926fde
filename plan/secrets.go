package plan

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/sync/errgroup"

	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plugin"
)

// A file past this size is a program or data, not evidently a secret.
const maxSecretFile = 1 << 20

var (
	privateKey  = lazy.Regexp(`-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn]|[\w-]+: [^\n\\]*)*(?:[A-Za-z0-9+/=](?:\s|\\[rn])*){60,}-----END `)
	envFile     = lazy.Regexp(`^\.env(?:$|[._-])|.\.env$`)
	template    = lazy.Regexp(`example|sample|template|tmpl|tpl|dist|defaults|schema|\.md$`)
	assignment  = lazy.Regexp(`(?m)^[ \t]*(?:export[ \t]+)?\w+[ \t]*=(.*)$`)
	password    = lazy.Regexp(`(?im)^[^#;\n]*?(?:(?:_authToken|_auth|_password|password|npmAuthToken|aws_secret_access_key)[ \t]*[=: \t][ \t]*(\S+)|https?://[^:/\s]+:([^@\s]+)@)`)
	secretName  = lazy.Regexp(`(?i)(?:token|secret|passw(?:or)?d|credentials?|authorization|cookie|(?:api|access|secret|private|license|subscription)[-_]?key|[-_]key|[-_]pat)$`)
	knownToken  = lazy.Regexp(`\b(?:gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|sk-[\w-]{20,}|[sr]k_live_\w{16,}|xox[abprs]-[\w-]{10,}|AKIA[A-Z0-9]{16}|AIza[\w-]{35}|npm_\w{36})|://[^:/\s]+:[^@/\s]{6,}@`)
	placeholder = lazy.Regexp(`(?i)^$|\$\{|^\$[A-Z_]+$|\{\{|<.*>|^%\w+%$|\.\.\.|…|x{4}|\*{3}|your[-_ ]|[-_ ]here$|placeholder|change[-_ ]?me|replace[-_ ]|^(?:example|dummy|todo|none|null)\b|:password@`)
	notASecret  = lazy.Regexp(`^(?:[./~]|https?://|[A-Z]+(?:_[A-Z]+)+$|.{0,7}$)`)
)

var passwordFiles = []string{".npmrc", ".yarnrc.yml", ".pypirc", ".netrc", "_netrc", ".git-credentials", "credentials"}

// findSecrets reports each file that is evidently a secret, unless it is allowed.
func findSecrets(p *Plan, allowed []string) (plugin.Findings, error) {
	declaring := map[string]bool{}
	activities, _ := p.Plugin.Activities()
	for _, a := range activities {
		declaring[a.File] = true
	}
	evidence := make([]string, len(p.Files))
	var workers errgroup.Group
	for first, step := 0, runtime.GOMAXPROCS(0); first < min(step, len(p.Files)); first++ {
		workers.Go(func() error {
			var content bytes.Buffer
			for i := first; i < len(p.Files); i += step {
				f := p.Files[i]
				if f.Size > maxSecretFile || slices.ContainsFunc(allowed, f.isNamed) {
					continue
				}
				if err := readInto(&content, f); err != nil {
					return err
				}
				evidence[i] = secretIn(f, content.Bytes(), declaring[f.Target])
			}
			return nil
		})
	}
	err := workers.Wait()
	var findings plugin.Findings
	for i, found := range evidence {
		if target := p.Files[i].Target; found != "" {
			findings = append(findings, plugin.Finding{Level: plugin.Error, Rule: "secret", File: target, Message: found,
				Fix: "remove it or list the file in .plugshipignore, or publish it with --allow-secret " + text.Word(target)})
		}
	}
	return findings, err
}

// isNamed takes a path from the plugin's root, or from the working folder.
func (f File) isNamed(name string) bool {
	onDisk, _ := filepath.Abs(name)
	return f.Target == path.Clean(filepath.ToSlash(name)) || f.Source == onDisk
}

func readInto(content *bytes.Buffer, f File) error {
	file, err := os.Open(f.Source)
	if err != nil {
		return err
	}
	defer file.Close()
	content.Reset()
	content.Grow(int(f.Size) + bytes.MinRead)
	_, err = content.ReadFrom(io.LimitReader(file, f.Size))
	return err
}

func secretIn(f File, content []byte, declaresServers bool) string {
	// Only a byte-order mark makes decoding worth its copy.
	if len(content) > 0 && content[0] >= 0xef {
		content, _ = text.Read(bytes.NewReader(content), f.Target)
	}
	if bytes.Contains(content, []byte("PRIVATE KEY")) && privateKey().Match(content) {
		return "holds a private key"
	}
	// A link ships its target's content, so both names count.
	for _, name := range []string{strings.ToLower(path.Base(f.Target)), strings.ToLower(filepath.Base(f.Source))} {
		switch {
		case strings.Contains(name, ".env") && envFile().MatchString(name) && !template().MatchString(name) && holdsLiteral(assignment(), content):
			return "holds environment settings, which are usually secret"
		case name == ".envrc" && holdsKnownToken(string(content)):
			return "holds a token"
		case slices.Contains(passwordFiles, name) && holdsLiteral(password(), content):
			return "holds a password or a token"
		case declaresServers || name == "mcp.json" || name == ".mcp.json" || name == "plugin.json":
			if field := credentialField(content, ""); field != "" {
				return fmt.Sprintf("holds a literal credential in %s", field)
			}
		}
	}
	return ""
}

func holdsLiteral(pattern *regexp.Regexp, content []byte) bool {
	return slices.ContainsFunc(pattern.FindAllSubmatch(content, -1), func(match [][]byte) bool {
		return !placeholder().Match(bytes.Trim(bytes.Join(match[1:], nil), "\"' \t\r"))
	})
}

// holdsKnownToken is for places where only a credential's own form can tell. A database on this machine has no secret password.
func holdsKnownToken(s string) bool {
	return slices.ContainsFunc(strings.FieldsFunc(s, func(r rune) bool { return r == '"' || unicode.IsSpace(r) }), func(word string) bool {
		return knownToken().MatchString(word) && !placeholder().MatchString(word) && !strings.Contains(word, "@localhost") && !strings.Contains(word, "@127.0.0.1")
	})
}

// credentialField searches every "env", "headers", "args" and "url" in a JSON value, those of invalid servers too.
func credentialField(value json.RawMessage, field string) string {
	var members map[string]json.RawMessage
	if json.Unmarshal(value, &members) != nil {
		return ""
	}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		var setting string
		if (strings.HasSuffix(field, ".env") || strings.HasSuffix(field, "headers")) && json.Unmarshal(members[key], &setting) == nil && isCredential(key, setting) {
			return field[1:] + "." + key
		}
		if (key == "args" || key == "url") && holdsKnownToken(string(members[key])) {
			return strings.TrimPrefix(field+"."+key, ".")
		}
		if strings.Count(field, ".") < 8 {
			if found := credentialField(members[key], field+"."+key); found != "" {
				return found
			}
		}
	}
	return ""
}

func isCredential(name, value string) bool {
	for _, scheme := range []string{"Bearer ", "Basic ", "Token ", "token "} {
		value = strings.TrimPrefix(value, scheme)
	}
	return !placeholder().MatchString(value) && (knownToken().MatchString(value) || secretName().MatchString(name) && !notASecret().MatchString(value))
}
