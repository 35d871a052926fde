package plan_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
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
		{"credentials.json", "{\"user\": \"ann\",\n\"password\": \"hunter22\"}"},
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
		{"auth.json", "{\"http-basic\": {\"r\":\n{\"password\": \"hunter2\"}}}"},
		{"config.json", "{\n\"api_key\": \"§\"}"},
		{"secrets.yaml", "\napi_key: §"},
		{".envrc", "\nexport DB=postgres://app:hunter2@db.acme.io"},
		{".dev.vars", "\nAPI_KEY=hunter2"},
		{"a.sh", "\nexport AWS_SECRET_ACCESS_KEY=§/a+b"},
		{"a.sh", "\nuse eyJhbGciOiJIUzI1NiJ9.eyJ§.§abcd"},
		{"a.sh", "\nget 'https://a.blob.core.windows.net/c?sv=2020-08-04&sig=§Zq81Lmp%3D'"},
		{"a.sh", "\ncurl -s -u admin:§ https://x.test"},
		{"a.sh", "\nmysql -uroot -p§"},
		{"a.go", "\nhttps://api.telegram.org/bot7123456789:AA" + testplugin.Random(33) + "/getMe"},
		{"commands/a.md", "Run\n!`foo --api-key " + hex + "`"},
		{".claude-plugin/plugin.json", "{\"userConfig\": {\n\"k\": {\"sensitive\": true, \"default\": \"§\"}}}"},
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
		{".github/workflows/ci.yml", "env:\n  POSTGRES_PASSWORD: postgres123\n  CACHE_DEPS_KEY: node-modules-v2\n" +
			"  URL: postgres://postgres:postgres@postgres:5432/test\n  OPENAI_API_KEY: test-key-not-real"},
		{"docker-compose.yml", "command: x\nurl: postgres://user:pass@db:5432/app"},
		{"locales/de/auth.json", `{"password":"Passwort"}`},
		{"schemas/auth.json", `{"auth":"oauth2"}`},
		{"openapi.yaml", "servers: [{url: x}]\nidempotency_key: " + uuid + "\nrow_key: " + hex},
		{"a.md", "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("aladdin:opensesame"))},
		{"a.md", "task-§"},
		{"a.sh", "gpg --recv-key " + hex + "\nGPG_KEY=" + hex + "\nUSDC_TOKEN=0x" + hex + hex[:8]},
		{"a.md", "STRIPE_KEY=pk_test_§\nCLERK_PUBLISHABLE_KEY=§"},
		{"a.md", "https://github.com/a/b/tree/" + hex + "/mcp"},
		{"a.md", `{"plainToken": "§"}`},
		{"a.md", "https://x.test/?sig=§ and --token abc123def456ghi789"},
		{"a.md", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0NTY3ODkwIn0.§abcd"},
		{".pgpass", "db:5432:*:app:<password>"},
	} {
		if f := secretIn(t, c[0], c[1]); f.Rule != "" {
			t.Errorf("%s: got %v", c[1], f)
		}
	}
}

var (
	hex  = fmt.Sprintf("%x", sha256.Sum256(nil))[:32]
	uuid = hex[:8] + "-" + hex[8:12] + "-" + hex[12:16] + "-" + hex[16:20] + "-" + hex[20:]
)

func TestSecretsOfAServer(t *testing.T) {
	stops := func(members string) bool {
		return secretIn(t, ".mcp.json", `{"s": {"command": "x", `+members+`}}`).Rule != ""
	}
	env := func(pair string) string { return `"env": {"` + strings.Replace(pair, "=", `": "`, 1) + `"}` }
	args := func(words string) string { return `"args": ["` + strings.ReplaceAll(words, " ", `", "`) + `"]` }
	secrets := []string{
		args("--key " + uuid), args("--key " + hex), args("--api-key " + uuid + ":fx"), args("--password Tr0ub4dor$3xyz"),
		args("--api-key sk.§.Ab3dE9"), args("--token ${T:-§}"), args("${API_KEY:-§}"), env("API_KEY=${K:-§}"),
		env("SECRET_KEY_BASE=§"), env("GITHUB_TOKEN_2=§"), env("API_KEY=opensesame"), args("sk-" + testplugin.Random(22)),
		args("redis://a:hunter2@3db/x"), args("db://john.doe:#hunter2@db.io"),
		`"url": "https://mcp.zapier.com/api/mcp/s/§/mcp"`, `"url": "https://x.test/` + uuid + `/sse"`,
	}
	for _, password := range []string{"Xk29&fjQ1zz", "Xk29(fjQ1", "Xk29#fjQ1", "password_Xk29", "a;b|c,d'e", "$Xk29fj", "12#Xk29",
		"12,Xk29", `\\Xk29fj`, `Xk\"29fj`,
	} {
		address := "postgresql://admin:" + password + "@db.acme.io/x"
		secrets = append(secrets, args(address), env("DB="+address))
	}
	for _, members := range secrets {
		if !stops(members) {
			t.Errorf("%s ships", members)
		}
	}
	for _, members := range []string{
		env("MCP_AUTH=disabled"), env("MCP_AUTH=kerberos"), args("--ssh-key id_ed25519"), env("SSH_KEY=id_ed25519"),
		env("GOOGLE_APPLICATION_CREDENTIALS=service-account.json"), env("API_KEY=op://Private/OpenAI/credential"),
		env("API_KEY=not-needed"), env("OPENAI_API_KEY=lm-studio"), env("AZURE_TOKEN_CREDENTIALS=AzureCliCredential"),
		args("--key customer-id-2"), args("http://localhost:3000,ann@example.com"), env("IDEMPOTENCY_KEY=" + uuid),
	} {
		if stops(members) {
			t.Errorf("%s is stopped", members)
		}
	}
}

func TestAnyLiteralIsASecretInAFileThatTheManifestNames(t *testing.T) {
	dir := testplugin.Dir(t, map[string]string{
		".claude-plugin/plugin.json": `{"name": "tool", "version": "1.0.0", "mcpServers": "./a.json"}`,
		"a.json":                     `{"s": {"command": "x", "env": {"DB_PASSWORD": "hunter2"}}}`,
	})
	isSecret := func(f plugin.Finding) bool { return f.Rule == "secret" }
	if !slices.ContainsFunc(must.Get(plan.Draft(dir, plan.Options{})).Findings, isSecret) {
		t.Error("it ships")
	}
}
