package main

import (
	"io/fs"
	"strings"
	"testing"

	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/secret"
)

func TestJSONIsRedactedByTheNameOrFlagBeforeAValue(t *testing.T) {
	value := func(s string) any {
		return map[string]any{"args": []string{"--token", s, `"\`}, "API_KEY": s, "token": 12345678, "text": "a\nTOKEN=" + s}
	}
	got := redactJSON(must.Get(encodeJSON(value(strings.Repeat("a1", 8)))), secret.Redact)
	if want := must.Get(encodeJSON(value(secret.Hidden))); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTheLogHidesSecretsAndNoCode(t *testing.T) {
	var out strings.Builder
	_, _ = safeLog(&out).Write([]byte("::a http://ann:hunter2@proxy a:$(reboot)@x.test\n"))
	if want := `\x3a:a http://ann:[redacted]@proxy a:$(reboot)@x.test` + "\n"; out.String() != want {
		t.Errorf("got %q", out.String())
	}
}

func TestASystemErrorForgesNoLine(t *testing.T) {
	var out strings.Builder
	a := &app{stderr: &out}
	a.report(&fs.PathError{Op: "open", Path: "a\nb", Err: fs.ErrClosed})
	if got := out.String(); strings.Count(got, "\n") != 1 {
		t.Errorf("got %q", got)
	}
}
