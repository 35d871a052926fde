package main

import (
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
