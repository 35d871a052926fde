package plugin_test

import (
	"testing"

	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/plugin"
)

func TestHiddenCharactersAreNamed(t *testing.T) {
	for _, c := range []struct {
		file, content string
		line          int // 0 if there is no finding
	}{
		{"skills/a/SKILL.md", testplugin.Skill("a", "Be kind.\U000e0068"), 5},
		{"commands/a.md", "a\r\nb\u200b", 2},
		{"agents/a.md", "a\xff", 1},
		{"skills/a/notes.txt", "😀\ufe0f\ufe01", 1},
		{"hooks/hooks.json", "{\n\"description\": \"a\u3164\"}", 2},
		{"a.md", "a\u200fb", 1},
		{"a.md", "\ufeff⚠\ufe0f 👩\u200d💻\tمی\u200cروم שלום!\u200f ไทย\u200bไทย\r\n", 0},
		{"node_modules/a/README.md", "a\u200b", 0},
		{"a.png", "\xff\x00", 0},
	} {
		dir := testplugin.Dir(t, map[string]string{"plugin.json": testplugin.Manifest("tool", "1.0.0"), c.file: c.content})
		line := 0
		for _, f := range must.Get(must.Get(plugin.Open(dir)).Validate()) {
			if f.Rule == "hidden-characters" && f.File == c.file && f.Level == plugin.Warning {
				line = f.Line
			}
		}
		if line != c.line {
			t.Errorf("%s with %+q: got line %d, want %d", c.file, c.content, line, c.line)
		}
	}
}
