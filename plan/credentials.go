package plan

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/secret"
)

// A fileKind is what a file's name says about the credentials that it may hold. A later kind is more suspect.
type fileKind int

const (
	otherFile      fileKind = iota
	scriptFile              // it may set a variable or pass a flag
	markdownFile            // its frontmatter holds settings
	plainFile               // it may be a tool's credential file under another name
	settingsFile            // JSON, YAML or TOML
	credentialFile          // a tool keeps its login under this name
	postgresFile
	envFile
	keyStoreFile
)

// A name that other files have too, such as auth.json, is not here. Such a file is known by its shape or its values.
var credentialFiles = []string{
	".npmrc", ".yarnrc", ".yarnrc.yml", ".pypirc", ".netrc", "_netrc", ".git-credentials", ".dockercfg",
	"credentials", "credentials.toml", "credentials.json", ".credentials.json", "credentials.tfrc.json", ".terraformrc",
	"terraform.rc", "oauth_creds.json", "application_default_credentials.json", "kubeconfig",
	".pg_service.conf", ".my.cnf", ".s3cfg", ".boto", "rclone.conf", ".databrickscfg",
}

func kindOf(file string) fileKind {
	name := strings.ToLower(path.Base(file))
	switch {
	case isEnvFile(name) || name == ".dev.vars":
		return envFile
	case name == ".envrc":
		return settingsFile
	case name == ".pgpass" || name == "pgpass.conf":
		return postgresFile
	case slices.Contains(credentialFiles, name):
		return credentialFile
	}
	switch path.Ext(name) {
	case ".p12", ".pfx":
		return keyStoreFile
	case ".json", ".jsonc", ".json5", ".yaml", ".yml", ".toml":
		return settingsFile
	case ".md", ".mdc", ".markdown":
		return markdownFile
	case ".sh", ".bash", ".zsh", ".fish", ".ps1", ".bat", ".cmd", ".py", ".rb", ".pl", ".php",
		".js", ".mjs", ".cjs", ".ts", ".mts", ".properties", ".tfvars", ".example", ".sample":
		return scriptFile
	case "", name, ".txt", ".ini", ".cfg", ".conf", ".config", ".bak", ".backup", ".old", ".tfrc", ".kubeconfig":
		return plainFile
	}
	return otherFile
}

var (
	envFileName  = lazy.Regexp(`^\.env(?:$|[._-])|.\.env$`)
	templateName = lazy.Regexp(`example|sample|template|tmpl|tpl|dist|defaults|schema|\.md$`)
)

// isEnvFile holds for names such as .env and prod.env, but not for templates such as .env.example.
func isEnvFile(name string) bool {
	// The plain search spares most plugins the compiling of both patterns.
	if !strings.Contains(name, ".env") {
		return false
	}
	return envFileName().MatchString(name) && !templateName().MatchString(name)
}

// isVendored holds for other people's packages, whose settings are fixtures and examples that no client reads.
func isVendored(file string) bool {
	return strings.Contains("/"+file, "/node_modules/") || strings.Contains("/"+file, "/site-packages/")
}

// Each of these patterns captures a value, which is a credential unless it is a placeholder.
var (
	assignment = lazy.Regexp(`(?m)^[ \t]*(?:export[ \t]+)?\w+[ \t]*=(.*)$`)

	postgresLogin = lazy.Regexp(`(?m)^[^#:\n]*:[^:\n]*:[^:\n]*:[^:\n]*:(.*)$`)

	// login captures the value of a password setting, or the password in a URL, outside a comment.
	login = lazy.Regexp(`(?im)^[^#;\n]*?(?:` +
		`(?:token|auth|password|secret|secret_(?:access_)?key|api_?key)"?[ \t]*[=:][ \t]*("[^"\n]*"|[^\s{\[]\S*)|` +
		`(?:\bpassword|_authToken"?)[ \t]+(\S+)|https?://[^:/\s]+:([^@\s]+)@)`)
)

// A loginShape is how a tool's credential file looks under any name.
type loginShape struct {
	what    string
	marker  string // a plain search for it spares nearly every file the pattern
	pattern func() *regexp.Regexp
}

var loginShapes = []loginShape{
	{"a registry's login", `"auths"`, lazy.Regexp(`"(?:auth|identitytoken|password)"\s*:\s*"([^"]{4,})"`)},
	{"Composer's login", `"http-basic"`, lazy.Regexp(`"password"\s*:\s*"([^"]*)"`)},
	{"a registry's login", ".dockerconfigjson", lazy.Regexp(`\.dockerconfigjson"?:\s*"?([\w+/=]{20,})`)},
	{"an OAuth login", `"refresh_token"`, lazy.Regexp(`"refresh_token"\s*:\s*"([^"\s]{20,})"`)},
	{"an OAuth login", `"refreshToken"`, lazy.Regexp(`"refreshToken"\s*:\s*"([^"\s]{20,})"`)},
	{"Claude's login", `"claudeAiOauth"`, lazy.Regexp(`"accessToken"\s*:\s*"([^"]*)"`)},
	{"GitHub's login", "oauth_token:", lazy.Regexp(`(?m)^\s+oauth_token: *(\S{16,})`)},
	{"a cluster's login", "clusters", lazy.Regexp(
		`(?s)\busers"?:.*?\b(?:token|client-key-data|password)"?: *(\S{8,})`)},
	{"an AWS secret key", "aws_secret_access_key", lazy.Regexp(`(?m)^\s*aws_secret_access_key *= *(\S{16,})`)},
	{"a netrc login", "machine ", lazy.Regexp(`^(?:\s|#.*)*machine \S+\s+login \S+\s+password (\S+)`)},
	{"Terraform's login", "app.terraform.io", lazy.Regexp(`app\.terraform\.io"[\s:{]*"?token"?\s*[=:]\s*"([^"]*)"`)},
	{"Cargo's login", "[registry]", lazy.Regexp(`\[registry\]\s*token *= *(\S+)`)},
	{"a private key", `"kty"`, lazy.Regexp(`"d"\s*:\s*"([\w-]{40,})"`)},
}

// credentialIn applies the checks that suit a file of that kind. IsRead reports whether a client reads its settings.
func credentialIn(kind fileKind, content []byte, isRead func() bool) secret.Finding {
	switch kind {
	case keyStoreFile:
		// The store is encrypted, so all that shows is the sequence that it starts with.
		if bytes.HasPrefix(content, []byte{0x30}) {
			return secret.Finding{What: "a store of private keys", Line: 1}
		}
		return secret.Finding{}
	case envFile:
		return firstLiteral("environment settings, which are usually secret", assignment(), content)
	case postgresFile:
		return firstLiteral("a database's password", postgresLogin(), content)
	case credentialFile:
		if found := firstLiteral("a password or a token", login(), content); found.What != "" {
			return found
		}
	}
	var found secret.Finding
	if kind >= plainFile {
		found = loginByShape(content)
	}
	if found.What == "" {
		found = credentialInSettings(settingsOf(kind, content), isRead)
	}
	if found.What == "" {
		found = randomCredential(string(content))
	}
	return found
}

// No tool's credential file is longer, and what is longer is slow to search once for each shape.
const longestLogin = 256 << 10

func loginByShape(content []byte) secret.Finding {
	if len(content) > longestLogin {
		return secret.Finding{}
	}
	for _, shape := range loginShapes {
		if !bytes.Contains(content, []byte(shape.marker)) {
			continue
		}
		if found := firstLiteral(shape.what, shape.pattern(), content); found.What != "" {
			return found
		}
	}
	return secret.Finding{}
}

// firstLiteral finds the first value that the pattern captures and that is not a placeholder.
func firstLiteral(what string, pattern *regexp.Regexp, content []byte) secret.Finding {
	for _, match := range pattern.FindAllSubmatchIndex(content, -1) {
		// Only one group takes part in a match, and the others are at -1.
		group := 2 + slices.IndexFunc(match[2:], func(at int) bool { return at >= 0 })
		start, end := match[group], match[group+1]
		value := strings.Trim(string(content[start:end]), "\"', \t\r")
		isSwitch := value == "true" || value == "false"
		if !secret.IsPlaceholder(value) && !isSwitch {
			return secret.Finding{What: what, Line: lineAt(content, start)}
		}
	}
	return secret.Finding{}
}

func lineAt(content []byte, offset int) int { return 1 + bytes.Count(content[:offset], []byte("\n")) }
