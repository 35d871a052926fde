package secret_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/secret"
	"github.com/plugship/plugship/internal/testplugin"
)

func search(content string) secret.Finding {
	var s secret.Searcher
	_, _ = s.Write([]byte(content))
	return s.Finish()
}

func utf16(order unicode.Endianness, s string) string {
	return must.Get(unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(s))
}

var tokens = map[string]string{
	"ghp_" + random(36): "GitHub", "github_pat_" + random(22) + "_" + random(59): "GitHub", "glpat-" + random(20): "GitLab",
	"AKIA" + strings.ToUpper(random(16)): "AWS", "AIza" + random(35): "Google", "GOCSPX-" + random(28): "Google",
	"sk-ant-api03-" + random(95): "Anthropic", "sk-proj-" + random(120): "OpenAI", "sk-" + random(48): "API key",
	"xoxb-1234567890-1234567890-" + random(24): "Slack", "sk_live_" + random(24): "Stripe", "npm_" + random(36): "npm",
	"https://hooks.slack.com/services/T01234567/B01234567/" + random(24): "Slack", "pypi-AgE" + random(150): "PyPI",
	"tvly-" + random(32): "Tavily", "tvly-dev-" + random(32): "Tavily",
	"hf_" + random(34): "Hugging Face", "dckr_pat_" + random(27): "Docker", "SG." + random(22) + "." + random(43): "SendGrid",
	"AccountKey=" + random(86) + "==": "Azure", "hvs." + random(90): "Vault", random(14) + ".atlasv1." + random(67): "Terraform",
	"AGE-SECRET-KEY-1" + strings.ToUpper(random(58)): "age", "https://x.test/?a=1&api_key=" + random(32): "URL",
	"postgres://app:" + random(24) + "@db.internal/x": "URL",
}

func TestEachTokenIsFoundAndHidden(t *testing.T) {
	for token, service := range tokens {
		for _, content := range []string{"a\nkey = '" + token + "'\n", "\x00\xff\n\x00" + token, "\n\"a\\n" + token + "\""} {
			if got := search(content); !strings.Contains(got.What, service) || got.Line != 2 {
				t.Errorf("%q: got %v", content, got)
			}
			if redacted := secret.Redact(content); search(redacted).What != "" || redacted == content {
				t.Errorf("%q is still there", redacted)
			}
		}
	}
}

func TestPrivateKeysAreFound(t *testing.T) {
	key := testplugin.PrivateKey()
	curve := must.Get(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	for name, content := range map[string]string{
		"PEM":        key,
		"in JSON":    `{"k": "` + strings.ReplaceAll(key, "\n", `\n`) + `"}`,
		"in source":  strings.ReplaceAll(key, "\n", "\\n\" +\n\t\""),
		"in comment": strings.ReplaceAll(key, "\n", "\r\n// "),
		"headers":    strings.Replace(key, "\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n", 1),
		"long":       strings.Replace(key, "\n", "\n"+strings.Repeat(random(64)+"\n", 200), 1),
		"PuTTY":      "Private-Lines: 1\n" + random(44),
		"PKCS #8":    string(must.Get(x509.MarshalPKCS8PrivateKey(curve))),
		"SEC 1":      string(must.Get(x509.MarshalECPrivateKey(curve))),
		"UTF-16LE":   utf16(unicode.LittleEndian, key),
		"UTF-16BE":   utf16(unicode.BigEndian, key),
		"false mark": "\xff\xfe" + key,
	} {
		if got := search(content); got.What != "a private key" {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestExamplesPass(t *testing.T) {
	const begin, end = "-----BEGIN PRIVATE KEY-----\n", "\n-----END PRIVATE KEY-----"
	for _, content := range []string{
		"AKIAIOSFODNN7EXAMPLE", "ghp_a1" + strings.Repeat("x", 34), "ghp_" + strings.Repeat("x", 36), "sk-ant-api03-your-key-goes-right-here-ok",
		"https://hooks.slack.com/services/T00000000/B00000000/" + strings.Repeat("X", 24), "task-" + random(40),
		"sk-ant-is-the-prefix-of-every-such-thing", random(60) + "/AKIA" + random(16) + "+", "npm_" + random(50),
		"Bearersk-proj-tcpudphttpsqlx509jsonxmlutf8",
		"postgres://user:password123@db.example.com", "https://x.test/?api_key=abc12345", "https://x.test/?sig=" + random(40),
		"https://" + random(32) + "@o1.ingest.sentry.io/1", "redis://:" + random(24) + "@localhost",
		begin + "..." + end, begin + random(64) + "..." + end, begin + strings.Repeat("X", 64) + end,
		begin + strings.Repeat("paste the key here ", 9) + end,
	} {
		if got := search(content); got.What != "" {
			t.Errorf("%q: got %v", content, got)
		}
	}
}

func TestAnyChunkingGivesTheSameFinding(t *testing.T) {
	samples := []string{"ghp_" + random(36), testplugin.PrivateKey(), "https://a:" + random(24) + "@x.test", "ta" + "sk-" + random(40)}
	rapid.Check(t, func(t *rapid.T) {
		sample := rapid.SampledFrom(samples).Draw(t, "sample")
		// The sample lies where the window is cut, or where it ends.
		border := rapid.SampledFrom([]int{300, 62 << 10, 64 << 10, 124<<10 - 64}).Draw(t, "border")
		lines := border + rapid.IntRange(-250, 10).Draw(t, "offset")
		content := strings.Repeat("\n", lines) + sample + strings.Repeat(" ", 5000)
		if rapid.Bool().Draw(t, "UTF-16") {
			content = utf16(unicode.LittleEndian, content)
		}
		want := search(sample)
		if want.What != "" {
			want.Line += lines
		}
		var s secret.Searcher
		for _, n := range rapid.SliceOf(rapid.IntRange(0, 70000)).Draw(t, "chunks") {
			n = min(n, len(content))
			_, _ = s.Write([]byte(content[:n]))
			content = content[n:]
		}
		_, _ = s.Write([]byte(content))
		if got := s.Finish(); got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func BenchmarkSearch(b *testing.B) {
	source := must.Get(os.ReadFile("../release/resolve.go"))
	for name, content := range map[string][]byte{
		"program": must.Get(os.ReadFile(must.Get(exec.LookPath("go")))),
		"source":  []byte(strings.Repeat(string(source), 1000)),
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(content)))
			var s secret.Searcher
			for b.Loop() {
				s.Reset()
				_, _ = s.Write(content)
				if found := s.Finish(); found.What != "" {
					b.Fatalf("the search ended early, at %v", found)
				}
			}
		})
	}
}
