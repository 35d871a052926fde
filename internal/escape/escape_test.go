package escape_test

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/plugship/plugship/internal/escape"
	"github.com/plugship/plugship/internal/must"
)

func TestWhatCannotBeSeenIsShown(t *testing.T) {
	for given, want := range map[string]string{
		"a\nb\x1b":                       `a\nb\x1b`,
		"a\U000e0068\U000e0069":          `a\U000e0068\U000e0069`,
		"a\u200bb\u200dc\u200c\u2060":    `a\u200bb\u200dc\u200c\u2060`,
		"a\u00ad\ufeff\u202e\u034f":      `a\u00ad\ufeff\u202e\u034f`,
		"\u3164\u115f\uffa0":             `\u3164\u115f\uffa0`,
		"a\ufe0f\u200d😀":                 `a\ufe0f\u200d😀`,
		"a\xffb\xe2\x80":                 `a\xffb\xe2\x80`,
		"a\ufe0f😀\U000e0158":             `a\ufe0f😀\U000e0158`,
		"😀\ufe0f\ufe0f\ufe01":            "😀\ufe0f" + `\ufe0f\ufe01`,
		"😀\u200d\u200d😀":                 `😀\u200d\u200d😀`,
		"می\u200c\u200cروم":              "می\u200c" + `\u200c` + "روم",
		"\U0001f3f4\U000e0068\U000e007f": "\U0001f3f4" + `\U000e0068\U000e007f`,
	} {
		if got := escape.Line(given); got != want {
			t.Errorf("got %+q, want %+q", got, want)
		}
	}
}

func TestOrdinaryTextStays(t *testing.T) {
	for _, text := range []string{
		"👩🏽\u200d💻", "❤\ufe0f\u200d🔥", "⚠\ufe0f ℹ\ufe0f ↔\ufe0f", "1\ufe0f\u20e3", "می\u200cروم", "क्\u200dष", "葛\U000e0100",
		"\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f", "a::b ## [c] é\ufffd",
	} {
		if got := escape.Log(text); got != text {
			t.Errorf("%+q became %+q", text, got)
		}
	}
}

func TestNoCommandIsLeft(t *testing.T) {
	piece := rapid.SampledFrom([]string{":", "::", "#", "##", "[", "##[", "##vso[", "##VSO[", " ", "\t", "\n", "\r", "\u00a0", "\u200b", "\U000e0068", "\x7f", `\`, "a"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")
		document := escape.JSON(string(must.Get(json.Marshal(text))))
		for line := range strings.Lines(escape.Log(text) + "\n" + document + "\nx" + escape.Annotation(text)) {
			line = strings.ToLower(strings.TrimSpace(line))
			hasBracket := strings.Contains(line, "##[") || strings.Contains(line, "##vso[")
			if strings.HasPrefix(line, "::") || hasBracket || strings.ContainsAny(line, "\r\u200b\U000e0068\x7f") {
				t.Fatalf("got %q", line)
			}
		}
		var decoded string
		if err := json.Unmarshal([]byte(document), &decoded); err != nil || decoded != text {
			t.Fatalf("%q decodes to %q: %v", document, decoded, err)
		}
	})
}
