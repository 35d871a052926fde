package plan_test

import (
	"strings"
	"testing"

	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/plugin"
)

// secretIn plans one file, in which each § stands for a secret, and gives the finding about that.
func secretIn(t *testing.T, name, content string) plugin.Finding {
	dir := testplugin.Dir(t, map[string]string{
		"plugin.json": testplugin.Manifest("tool", "1.0.0"),
		name:          strings.ReplaceAll(content, "§", testplugin.Random(36)),
	})
	for _, f := range must.Get(plan.Draft(dir, plan.Options{})).Findings {
		if f.Rule == "secret" && f.File == name {
			return f
		}
	}
	return plugin.Finding{}
}

// Each sample has its secret on the second line.
func TestSecretsAreStopped(t *testing.T) {
	for _, c := range [][2]string{
		{".mcp.json", "{\"a\": {\"args\": [\"--api-key\",\n \"§\"]}}"},
		{"conf/any.json", "{\"mcpServers\": [[{\"a\":\n {\"args\": [\"--token=hunter2hunter2\"]}}]]}"},
		{".lsp.json", "// not JSON\n{\"a\": {\"args\": [\"--license-key\", \"§\"],}}"},
		{"gemini-extension.json", "{\n\"httpUrl\": \"https://x.test/mcp?api_key=abc12345\"}"},
		{"hooks/hooks.json", "{\n\"command\": \"curl -H 'Authorization: Bearer hunter2hunter2' x\"}"},
		{"mcp.json", "[{\"env\": {\n\"DB_PASSWORD\": \"open sesame, please\"}}]"},
		{"mcp.json", "{\"mcpServers\": {\"a\": {\n\"clientSecret\": \"hunter2hunter2\"}}}"},
		{"agents/a.md", "---\nmcpServers: {a: {args: [--api-key, §]}}\n---\n"},
		{"config.toml", "[mcp_servers.a]\nargs = ['--api-key', '§']"},
		{"skills/a/SKILL.md", "Use\nghp_§"},
		{"run.sh", "#!/bin/sh\ncurl 'https://x.test/?api_key=§'"},
		{"big.bin", strings.Repeat("\x00", 5<<20) + "\n" + testplugin.PrivateKey()},
		{"node_modules/a/index.js", "\n'npm_§'"},
		{"node_modules/a/.npmrc", "\n//r/:_authToken=abc123"},
		{".env", "\xff\xfe\n\x00A\x00=\x001\x00"},
		{".docker/config.json", "{\"auths\": {\"r\":\n{\"auth\": \"§\"}}}"},
		{"containers/auth.json", "{\"auths\": {\"r\":\n{\"auth\": \"YTpi\"}}}"},
		{"claude.json", "{\"claudeAiOauth\":\n{\"accessToken\": \"§\"}}"},
		{".codex/auth.json", "{\n\"OPENAI_API_KEY\": \"§\"}"},
		{".gemini/oauth_creds.json", "{\n\"access_token\": \"§\"}"},
		{"gcloud.json", "{\"type\": \"authorized_user\",\n\"refresh_token\": \"1//§\"}"},
		{"gh.yml", "github.com:\n  oauth_token: §"},
		{".kube/config", "clusters: []\nusers: [{user: {token: § }}]"},
		{".pgpass", "# host:port:database:user:password\ndb:5432:*:app:hunter2"},
		{"aws.ini", "[default]\naws_secret_access_key = §"},
		{".netrc", "machine x login a\npassword hunter2"},
		{"netrc.txt", "machine x login a\npassword hunter2"},
		{".cargo/credentials.toml", "[registries.a]\ntoken = \"§\""},
		{"cargo.bak", "[registry]\ntoken = \"§\""},
		{"cli.tfrc", "credentials \"app.terraform.io\" {\n token = \"§\"\n}"},
		{"jwk.json", "{\"kty\": \"EC\",\n\"d\": \"§abcdefg\"}"},
	} {
		f := secretIn(t, c[0], c[1])
		quotes := strings.Contains(f.String(), testplugin.Random(36)) || strings.Contains(f.String(), "hunter2")
		if f.Level != plugin.Error || f.Line != 2 || quotes {
			t.Errorf("%s: got %v", c[0], f)
		}
	}
	if secretIn(t, "me.p12", "\x30\x82").Level != plugin.Error {
		t.Error("a key store ships")
	}
}

func TestWhatIsNoSecretShips(t *testing.T) {
	for _, c := range [][2]string{
		{".mcp.json", `{"a": {"args": ["--api-key", "${KEY}", "--token", "YOUR_TOKEN", "--key", "./cosign.key"]}}`},
		{".mcp.json", `{"a": {"url": "https://x.test/?api_key=${KEY}", "env": {"TOKEN": "GITHUB_TOKEN"}}}`},
		{".mcp.json", `{"a": {"args": ["postgres://app:${PASSWORD}@db.internal", "redis://user:password@cache.test"]}}`},
		{"data.json", `{"url": "x", "token": "identifier12"}`},
		{"data.yaml", "Token: abcdef123456 # for the environment"},
		{"README.md", "---\nurl: x\n---\nRun it with `--api-key abc123def456`."},
		{"node_modules/a/fixture.json", `{"args": ["--token", "abc123def456"]}`},
		{"test.txt", "Write this:\nmachine x login a password opensesame"},
		{"auth.json", `{"auth": true, "token": "", "password": {"type": "string"}}`},
		{".pgpass", "db:5432:*:app:<password>"},
	} {
		if f := secretIn(t, c[0], c[1]); f.Rule != "" {
			t.Errorf("%s: got %v", c[1], f)
		}
	}
}
