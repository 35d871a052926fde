package clientfile

import (
	"path/filepath"
	"testing"

	"github.com/plugship/plugship/internal/must"
)

// A faultyFormat answers every edit with the same text.
type faultyFormat struct {
	jsonFormat
	result string
}

func (f faultyFormat) edit([]byte, tableEdit) ([]byte, error) { return []byte(f.result), nil }

func TestAnEditThatDoesSomethingElseIsRefused(t *testing.T) {
	for _, table := range []string{"", "t"} {
		for _, result := range []string{`{`, `{}`, `{"t":{"a":2}}`, `{"t":{"a":1,"b":1}}`, `{"t":{"a":1},"u":1}`} {
			d := must.Get(Read(filepath.Join(t.TempDir(), "s.json")))
			d.format = faultyFormat{result: result}
			if d.Apply([]Change{{Table: table, Name: "a", Value: []byte("1")}}) == nil || !d.IsEmpty() {
				t.Errorf("%s was accepted", result)
			}
		}
	}
}
