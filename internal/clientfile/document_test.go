package clientfile_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plugship/plugship/internal/clientfile"
	"github.com/plugship/plugship/internal/must"
)

type changes = []clientfile.Change

func set(table, name, value string) clientfile.Change {
	return clientfile.Change{Table: table, Name: name, Value: []byte(value)}
}

func remove(table, name string) clientfile.Change { return clientfile.Change{Table: table, Name: name} }

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func write(dir, name, text string) string {
	path := filepath.Join(dir, name)
	check(os.WriteFile(path, []byte(text), 0o644))
	return path
}

// edit applies changes to a file and gives its new text. It saves after a failed Apply too, which must be harmless.
func edit(path string, all ...clientfile.Change) (string, error) {
	d, err := clientfile.Read(path)
	if err != nil {
		return string(must.Get(os.ReadFile(path))), err
	}
	err = d.Apply(all)
	check(d.Save())
	return string(must.Get(os.ReadFile(path))), err
}

const on = `{"enabled":true}`

func TestAddingKeepsTheFormAndRemovingRestoresIt(t *testing.T) {
	for _, c := range []struct{ name, before, after string }{
		{"s.json", "{}", "{\n  \"t\": {\n    \"a@m\": {\n      \"enabled\": true\n    }\n  }\n}"},
		{"s.json", `{"n":12345678901234567890123}`, `{"n":12345678901234567890123,"t":{"a@m":{"enabled":true}}}`},
		{"s.json", `{"t": { /* c */ }}`, `{"t": { /* c */ "a@m": {"enabled":true} }}`},
		{"s.json", "{\"t\":{\"b\":1}} // end", "{\"t\":{\"b\":1,\"a@m\":{\"enabled\":true}}} // end"},
		{"s.json",
			"\ufeff{\r\n\t\"t\": {\r\n\t\t\"b\": 1, // c\r\n\t},\r\n}\r\n",
			"\ufeff{\r\n\t\"t\": {\r\n\t\t\"b\": 1, // c\r\n\t\t\"a@m\": {\r\n\t\t\t\"enabled\": true\r\n\t\t},\r\n\t},\r\n}\r\n"},
		{"s.toml", "", "[t.\"a@m\"]\nenabled = true\n"},
		{"s.toml", "\ufeff# c\r\nn = nan", "\ufeff# c\r\nn = nan\r\n\r\n[t.\"a@m\"]\r\nenabled = true"},
		{"s.toml", "[t.\"A@m\"]\n", "[t.\"A@m\"]\n\n[t.\"a@m\"]\nenabled = true\n"},
		{"s.toml", "t.b.x = 1\n", "t.b.x = 1\n\n[t.\"a@m\"]\nenabled = true\n"},
	} {
		path := write(t.TempDir(), c.name, c.before)
		if got, err := edit(path, set("t", "a@m", on)); got != c.after {
			t.Errorf("adding to %q gives %q, %v", c.before, got, err)
		}
		if got, err := edit(path, remove("t", "a@m")); got != c.before {
			t.Errorf("removing from %q gives %q, %v", c.after, got, err)
		}
	}
}

func TestApply(t *testing.T) {
	for _, c := range []struct {
		name, before string
		changes      changes
		after        string
	}{
		{"s.json", `{"a":1,"a":2}`, changes{set("", "a", "3")}, `{"a":1,"a":3}`},
		{"s.json", `{"a":1,"b":0,"a":2}`, changes{remove("", "a")}, `{"b":0}`},
		{"s.json", `{"t":{"a":1},"t":{"a":2}}`, changes{remove("t", "a")}, `{}`},
		{"s.json", `{"a":"\u0061"}`, changes{set("", "a", `"b"`), set("", "a", `"a"`)}, `{"a":"\u0061"}`},
		{"s.json", `{"a":9007199254740992}`, changes{set("", "a", "9007199254740993")}, `{"a":9007199254740993}`},
		{"s.json", `{"a":{"y":1,/*c*/"x":1,"z":1}}`, changes{set("", "a", `{"x":2,"y":1}`)}, `{"a":{"y":1,/*c*/"x":2}}`},
		{"s.json", "{// c\n\"a\":1}", changes{remove("", "a")}, "{// c\n}"},
		{"s.json", "// c\n", changes{set("", "a", "1")}, "// c\n{\n  \"a\": 1\n}\n"},
		{"s.json", " ", changes{set("", "a", "1"), remove("", "a")}, " "},
		{"s.toml", "[t.a]\n  'enabled'=false # c\n  n = [ 1 ]\n[t.a.sub]\nd = 2020-01-01\n",
			changes{set("t", "a", `{"enabled":true,"n":[1],"sub":{"d":"2020-01-01"},"s":"\u007f"}`)},
			"[t.a]\n  'enabled'=true # c\n  n = [ 1 ]\n  s = \"\\u007f\"\n[t.a.sub]\nd = 2020-01-01\n"},
		{"s.toml", "[t]\na = {enabled=false}\n", changes{set("t", "a", on)}, "[t]\na = {enabled=true}\n"},
		{"s.toml", "[t]\na = {x=1, y=2} # c\n", changes{set("t", "a", `{"x":1,"s":"v"}`)}, "[t]\na = { x=1, s = \"v\" } # c\n"},
		{"s.toml", "[t]\na.x = 1\n", changes{set("t", "a", on)}, "[t]\na.enabled = true\n"},
		{"s.toml", "[t]\na.x = 1 # c\n", changes{remove("t", "a")}, "# c\n"},
		{"s.toml", "t = {a = {}}\n", changes{remove("t", "a")}, ""},
		{"s.toml", "[t.a]\n[u]\n[[t.a.list]]\nx = 1\n", changes{remove("t", "a")}, "[u]\n"},
		{"s.toml", "", changes{set("", "a", on)}, "[a]\nenabled = true\n"},
	} {
		if got, err := edit(write(t.TempDir(), c.name, c.before), c.changes...); got != c.after || err != nil {
			t.Errorf("%q becomes %q, %v", c.before, got, err)
		}
	}
}

func TestRefusalsChangeNothing(t *testing.T) {
	for _, c := range []struct {
		name, before string
		change       clientfile.Change
		want         string
	}{
		{"s.json", "{\n\"a\" 1}", set("t", "a", on), "s.json: line 2"},
		{"s.json", "[]", set("t", "a", on), "s.json: the top level"},
		{"s.json", `{"t":[]}`, set("t", "a", on), `s.json: "t" is not a table`},
		{"s.json", `{"t":null}`, remove("t", "a"), `s.json: "t" is not a table`},
		{"s.json", "{}", set("t", "a", "{"), "is not JSON"},
		{"s.json", "{}", set("", "first", on), "both whole and in part"},
		{"s.toml", "\n[t", set("t", "a", on), "s.toml:2"},
		{"s.toml", "[[t]]\n", set("t", "a", on), `s.toml: "t" is not a table`},
		{"s.toml", "t = {b = {}}\n", set("t", "a", on), "t is an inline table"},
		{"s.toml", "t.a = {\n# c\nx = 1}\n", set("t", "a", on), "of several lines"},
		{"s.toml", "t.a = 1\n", set("t", "a", on), "t.a is not a table"},
		{"s.toml", "t.a.x = 1\n", set("t", "a", "{}"), "its layout"},
		{"s.toml", "", set("t", "a", "true"), "t.a is not a table"},
		{"s.toml", "", set("t", "a", `{"n":1}`), "t.a.n is not a string"},
	} {
		got, err := edit(write(t.TempDir(), c.name, c.before), set("first", "x", on), c.change)
		if got != c.before || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%q becomes %q, %v", c.before, got, err)
		}
	}
}

func TestIsStrictAndIsEmpty(t *testing.T) {
	for _, c := range []struct {
		name, text        string
		isStrict, isEmpty bool
	}{
		{"s.json", " \n", true, true},
		{"s.json", "{ }\n", true, true},
		{"s.json", "\ufeff{}", false, true},
		{"s.json", "{} // c", false, false},
		{"s.json", `{"a":{}}`, true, false},
		{"s.json", `{"a":1,}`, false, false},
		{"s.toml", "\n", false, true},
		{"s.toml", "# c", false, false},
	} {
		d := must.Get(clientfile.Read(write(t.TempDir(), c.name, c.text)))
		if d.IsStrict() != c.isStrict || d.IsEmpty() != c.isEmpty || d.Table("absent") != nil {
			t.Errorf("%q: strict %t, empty %t", c.text, d.IsStrict(), d.IsEmpty())
		}
	}
}

func TestAnAbsentFileIsNotCreatedToStayEmpty(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s.json")
	d := must.Get(clientfile.Read(path))
	check(d.Apply(changes{set("t", "a", on)}))
	check(d.Apply(changes{remove("t", "a")}))
	check(d.Save())
	if _, err := os.Stat(path); err == nil {
		t.Error("the file was created")
	}
}

func BenchmarkApply(b *testing.B) {
	for _, name := range []string{"s.json", "s.toml"} {
		for _, count := range []int{100, 1000} {
			var add, drop changes
			for i := range count {
				add = append(add, set("t", fmt.Sprint(i), on))
				drop = append(drop, remove("t", fmt.Sprint(i)))
			}
			b.Run(fmt.Sprint(name, count), func(b *testing.B) {
				d := must.Get(clientfile.Read(filepath.Join(b.TempDir(), name)))
				for b.Loop() {
					check(d.Apply(add))
					check(d.Apply(drop))
				}
			})
		}
	}
}
