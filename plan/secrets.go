package plan

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plugin"
)

// A file past this size is a program or data, not evidently a secret.
const maxSecretFile = 1 << 20

var (
	// privateKey needs a body of some length, so that a document which only shows the armor passes.
	// Line breaks may be escaped, as they are in a JSON string.
	privateKey = lazy.Regexp(`-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----` +
		`(?:\s|\\[rn]|[\w-]+: [^\n\\]*)*` +
		`(?:[A-Za-z0-9+/=](?:\s|\\[rn])*){60,}` +
		`-----END `)

	envFileName  = lazy.Regexp(`^\.env(?:$|[._-])|.\.env$`)
	templateName = lazy.Regexp(`example|sample|template|tmpl|tpl|dist|defaults|schema|\.md$`)

	// assignment captures the value on a line of NAME=value.
	assignment = lazy.Regexp(`(?m)^[ \t]*(?:export[ \t]+)?\w+[ \t]*=(.*)$`)

	// password captures the value of a password setting, or the password in a URL, outside a comment.
	password = lazy.Regexp(`(?im)^[^#;\n]*?(?:` +
		`(?:_authToken|_auth|_password|password|npmAuthToken|aws_secret_access_key)[ \t]*[=: \t][ \t]*(\S+)|` +
		`https?://[^:/\s]+:([^@\s]+)@)`)
)

var (
	passwordFiles = []string{".npmrc", ".yarnrc.yml", ".pypirc", ".netrc", "_netrc", ".git-credentials", "credentials"}

	// serverFiles are searched even if no valid server comes from them, since an invalid one ships too.
	serverFiles = []string{"mcp.json", ".mcp.json", "plugin.json"}
)

// findSecrets reports each file that is evidently a secret, unless it is allowed.
func findSecrets(p *Plan, allowed []string) (plugin.Findings, error) {
	evidence, err := scanFiles(p, allowed)
	var findings plugin.Findings
	for i, message := range evidence {
		if message == "" {
			continue
		}
		target := p.Files[i].Target
		const fix = "remove it or list the file in .plugshipignore, or publish it with --allow-secret "
		findings = append(findings, plugin.Finding{
			Level:   plugin.Error,
			Rule:    "secret",
			File:    target,
			Message: message,
			Fix:     fix + text.Word(target),
		})
	}
	return findings, err
}

// scanFiles gives what [secretIn] says of each file, in the order of the plan.
//
// Of n workers, each takes every nth file, so no two write the same element and no lock
// is needed. The result is read only after all of them have ended. Each worker reuses one
// buffer, which saves an allocation for every file.
func scanFiles(p *Plan, allowed []string) ([]string, error) {
	// A plugin whose activities cannot be listed has a fatal finding of its own.
	activities, _ := p.Plugin.Activities()
	declaresActivity := map[string]bool{}
	for _, a := range activities {
		declaresActivity[a.File] = true
	}

	evidence := make([]string, len(p.Files))
	workerCount := min(runtime.GOMAXPROCS(0), len(p.Files))
	var workers errgroup.Group
	for worker := range workerCount {
		workers.Go(func() error {
			var content bytes.Buffer
			for i := worker; i < len(p.Files); i += workerCount {
				f := p.Files[i]
				if f.Size > maxSecretFile || slices.ContainsFunc(allowed, f.isNamed) {
					continue
				}
				if err := readInto(&content, f); err != nil {
					return err
				}
				evidence[i] = secretIn(f, content.Bytes(), declaresActivity[f.Target])
			}
			return nil
		})
	}
	err := workers.Wait()
	return evidence, err
}

// isNamed reports whether name is the file's path from the plugin's root, or from the working folder.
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
	// ReadFrom wants MinRead spare bytes, and would otherwise grow the buffer again to find the end.
	content.Grow(int(f.Size) + bytes.MinRead)
	_, err = content.ReadFrom(io.LimitReader(file, f.Size))
	return err
}

// secretIn says what secret a file evidently holds, or is empty. It never quotes the secret.
func secretIn(f File, content []byte, declaresActivity bool) string {
	// Decoding copies the content, so it is done only if the first byte may start a byte-order mark.
	mayHaveByteOrderMark := len(content) > 0 && content[0] >= 0xef
	if mayHaveByteOrderMark {
		content, _ = text.Read(bytes.NewReader(content), f.Target)
	}
	// The plain search spares nearly every file the much slower pattern.
	if bytes.Contains(content, []byte("PRIVATE KEY")) && privateKey().Match(content) {
		return "holds a private key"
	}
	// A link ships its target's content, so both names count.
	for _, name := range []string{path.Base(f.Target), filepath.Base(f.Source)} {
		if message := secretByName(strings.ToLower(name), content, declaresActivity); message != "" {
			return message
		}
	}
	return ""
}

// secretByName applies the checks that suit a file of that lowercase name.
func secretByName(name string, content []byte, declaresActivity bool) string {
	if isEnvFile(name) && holdsLiteral(assignment(), content) {
		return "holds environment settings, which are usually secret"
	}
	if name == ".envrc" && holdsKnownToken(string(content)) {
		return "holds a token"
	}
	if slices.Contains(passwordFiles, name) && holdsLiteral(password(), content) {
		return "holds a password or a token"
	}
	if declaresActivity || slices.Contains(serverFiles, name) {
		if field := credentialField(content, ""); field != "" {
			return fmt.Sprintf("holds a literal credential in %s", field)
		}
	}
	return ""
}

// isEnvFile holds for names such as .env and prod.env, but not for templates such as .env.example.
func isEnvFile(name string) bool {
	// The plain search spares most plugins the compiling of both patterns.
	if !strings.Contains(name, ".env") {
		return false
	}
	return envFileName().MatchString(name) && !templateName().MatchString(name)
}

// holdsLiteral reports whether the pattern captures any value that is not a placeholder.
func holdsLiteral(pattern *regexp.Regexp, content []byte) bool {
	for _, match := range pattern.FindAllSubmatch(content, -1) {
		// Only one group takes part in a match, so joining them gives its value.
		captured := bytes.Join(match[1:], nil)
		value := bytes.Trim(captured, "\"' \t\r")
		if !placeholder().Match(value) {
			return true
		}
	}
	return false
}
