package clientfile_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
	"pgregory.net/rapid"

	"github.com/plugship/plugship/internal/must"
)

// A writer draws the pieces of a document, and numbers its comments.
type writer struct {
	*rapid.T
	comments int
}

func (w *writer) pick(choices ...string) string {
	choice := rapid.SampledFrom(choices).Draw(w.T, "piece")
	w.comments++
	return strings.ReplaceAll(choice, "NOTE", fmt.Sprintf("note%d.", w.comments))
}

func (w *writer) gap() string {
	return w.pick("", " ", "\n", "\n  ", "\n\n\t", " // NOTE\n  ", "/* NOTE */", "\n // NOTE\n", " \n")
}

func (w *writer) object(names []string, value func(name string) string) string {
	var members []string
	for _, name := range names {
		members = append(members, w.gap()+`"`+name+`"`+w.pick("", "", "/* NOTE */")+":"+w.gap()+value(name)+w.gap())
	}
	return "{" + strings.Join(members, ",") + w.pick("", ","+w.gap()) + "}"
}

func (w *writer) json() string {
	scalar := func(string) string { return w.pick("1", `"//"`, "[1, 2]", `{"x": 1}`, "null") }
	table := func(string) string {
		return w.object(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "A", "b"}), 1, 4).Draw(w.T, "names"), scalar)
	}
	tables := rapid.SliceOfN(rapid.SampledFrom([]string{"t", "u"}), 1, 3).Draw(w.T, "tables")
	return w.gap() + w.object(tables, table) + w.gap()
}

func (w *writer) toml() string {
	end := func() string { return w.pick("\n", "\n\n", " # NOTE\n", "\n# NOTE\n") }
	text := w.pick("", "s = '''\n[t.a]\n'''\n", "u.b.x = 1\n")
	if inner := w.pick("", "b = { x = 1, enabled = false }", "b.x = 1", "'b' . enabled=false"); inner != "" {
		text += "[t]" + end() + inner + end()
	}
	for _, name := range []string{"t.a", "other", ` t . "A" `, "t.a.sub"} {
		if w.pick("skip", "write") == "write" {
			text += "[" + name + "]" + end() + w.pick("", "  enabled = false", "x = [\n1,\n]", "y.z = 1") + end()
		}
	}
	return text
}

// parse reads a document without the package under test.
func parse(name, text string) map[string]any {
	data := []byte(strings.TrimPrefix(text, "\ufeff") + "\n")
	values := map[string]any{}
	if name == "s.toml" {
		check(toml.Unmarshal(data, &values))
	} else {
		check(json.Unmarshal(must.Get(hujson.Standardize(data)), &values))
	}
	return values
}

func forEachDocument(t *testing.T, property func(w *writer, name, path, text string)) {
	for name, draw := range map[string]func(*writer) string{"s.json": (*writer).json, "s.toml": (*writer).toml} {
		dir := t.TempDir()
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			w := &writer{T: t}
			text := w.pick("", "\ufeff") + strings.TrimSuffix(draw(w), w.pick("", "\n"))
			text = strings.ReplaceAll(text, "\n", w.pick("\n", "\r\n"))
			property(w, name, write(dir, name, text), text)
		}))
	}
}

func TestOnlyTheWantedValuesChangeAndCommentsSurvive(t *testing.T) {
	forEachDocument(t, func(w *writer, name, path, before string) {
		want := parse(name, before)
		table, _ := want["t"].(map[string]any)
		if table == nil {
			table = map[string]any{}
		}
		var all changes
		for range rapid.IntRange(1, 5).Draw(w.T, "changes") {
			change := remove("t", w.pick("a", "A", "b", "c.d"))
			delete(table, change.Name)
			if value := w.pick("", on, `{"s":"\"\n#é","enabled":false}`); value != "" {
				change.Value = []byte(value)
				table[change.Name] = parse("s.json", value)
			}
			all = append(all, change)
		}
		after, err := edit(path, all...)
		if err != nil {
			w.Fatalf("%q: %v", before, err)
		}
		got := parse(name, after)
		// An emptied table goes or stays according to its comments.
		if len(table) == 0 && got["t"] == nil {
			got["t"] = table
		}
		want["t"] = table
		if !reflect.DeepEqual(got, want) {
			w.Fatalf("%q becomes %q", before, after)
		}
		// The comments inside an overruled copy of the table go with it.
		if strings.Count(before, `"t"`) > 1 {
			return
		}
		for _, comment := range regexp.MustCompile(`note\d+\.`).FindAllString(before, -1) {
			if strings.Count(after, comment) != 1 {
				w.Fatalf("%q becomes %q, without %s", before, after, comment)
			}
		}
	})
}

func TestAddingAndRemovingRestoresTheBytes(t *testing.T) {
	forEachDocument(t, func(w *writer, _, path, before string) {
		var add, drop changes
		for i := range rapid.IntRange(1, 4).Draw(w.T, "changes") {
			table := w.pick("", "t", "new")
			add = append(add, set(table, fmt.Sprint("n@", i), on))
			drop = append(drop, remove(table, fmt.Sprint("n@", i)))
		}
		between := must.Get(edit(path, add...))
		if after := must.Get(edit(path, drop...)); after != before {
			w.Fatalf("%q becomes %q, and then %q", before, between, after)
		}
	})
}
