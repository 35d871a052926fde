package tomlfile_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/tomlfile"
)

type entry struct {
	Name  string `toml:"name"`
	Parts []part `toml:"part,omitempty"`
}

type part struct {
	Text string `toml:"text,multiline"`
}

func TestEditsKeepValuesAndComments(t *testing.T) {
	text := rapid.SampledFrom([]string{"", "a", "# no comment", "[[entry]]", "a\n[[entry]]\n", `'"\`})
	value := rapid.Custom(func(t *rapid.T) entry {
		e := entry{Name: text.Draw(t, "name")}
		for range rapid.IntRange(0, 2).Draw(t, "parts") {
			e.Parts = append(e.Parts, part{text.Draw(t, "text")})
		}
		return e
	})
	rapid.Check(t, func(t *rapid.T) {
		d, want := tomlfile.Document("# first\nversion = 1 # second\n\n# third\n[[ entry ]]\n  name = 'x'"), []entry{{Name: "x"}}
		for range 6 {
			e, at := value.Draw(t, "entry"), rapid.IntRange(0, len(want)).Draw(t, "at")
			switch {
			case at == len(want):
				d, want = must.Get(tomlfile.Append(d, "entry", e)), append(want, e)
			case rapid.Bool().Draw(t, "remove"):
				d, want = must.Get(tomlfile.Remove(d, "entry", at)), slices.Delete(want, at, at+1)
			default:
				d, want[at] = must.Get(tomlfile.Replace(d, "entry", at, e)), e
			}
			var got struct{ Entry []entry }
			err := tomlfile.Decode("file", d, &got)
			if err != nil || !slices.EqualFunc(got.Entry, want, func(a, b entry) bool { return a.Name == b.Name && slices.Equal(a.Parts, b.Parts) }) ||
				!strings.HasPrefix(string(d), "# first\nversion = 1 # second\n\n# third\n") {
				t.Fatalf("got %v from\n%s\nwant %q", err, d, want)
			}
		}
	})
}

func TestErrorsNameTheCause(t *testing.T) {
	for document, want := range map[string]string{
		"\nversion = '1'":      "file:2: this setting cannot be a TOML string",
		"version =\u00a01":     "the line has a no-break space",
		"version = 1\nx = [\n": "file:",
	} {
		if err := tomlfile.DecodeOwn("file", []byte(document), 1, new(struct{ Version int })); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", document, err)
		}
	}
}
