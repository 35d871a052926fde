package market_test

import (
	"encoding/json"
	"io/fs"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"github.com/plugship/plugship/internal/git"
	"github.com/plugship/plugship/internal/market"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
)

func TestMain(m *testing.M) { testplugin.RunSeeded(m) }

var (
	written = rapid.Custom(func(t *rapid.T) string {
		starts := []string{"", "./", "https://", "http://", "ssh://", "git@", "file://", "ext::", "-"}
		parts := []string{"a", "a.test", "localhost", "/", "/", "..", ".", ".git", ":", "@", "-", `\`, " ", "\n", "#"}
		rest := rapid.SliceOfN(rapid.SampledFrom(parts), 0, 6).Draw(t, "parts")
		return rapid.SampledFrom(starts).Draw(t, "start") + strings.Join(rest, "")
	})
	safeAddress = regexp.MustCompile(`^(https://|ssh://[^-]|\w[\w.-]*@\w|http://([^/#]*@)?localhost([:/#]|$))[^\n]*$`)
)

func TestAnAdmittedAddressIsRemote(t *testing.T) {
	if _, err := git.Address("https://a.test/a#\nb"); err == nil {
		t.Error("a line break is admitted")
	}
	rapid.Check(t, func(t *rapid.T) {
		address, err := git.Address(written.Draw(t, "address"))
		if err != nil {
			return
		}
		if again, _ := git.Address(address); again != address || !safeAddress.MatchString(address) {
			t.Fatalf("%q is admitted, and then gives %q", address, again)
		}
	})
}

func TestAnAdmittedEntryStaysInItsRepository(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		type object = map[string]any
		var source any = written.Draw(t, "source")
		if kind := rapid.SampledFrom([]string{"", "local", "git-subdir"}).Draw(t, "kind"); kind != "" {
			source = object{"source": kind, "url": "a/a", "path": source}
		}
		data := must.Get(json.Marshal(object{
			"metadata": object{"pluginRoot": written.Draw(t, "root")},
			"plugins":  []object{{"name": "any", "source": source}, {"name": "good", "source": "./good"}},
		}))
		entries := must.Get(market.Read(fstest.MapFS{market.File: {Data: data}})).Entries
		if len(entries) != 2 || entries[1].Err != nil {
			t.Fatalf("one entry has spoilt the other: %+v", entries)
		}
		got := entries[0].Source
		isInside := fs.ValidPath(got.Path) && !strings.Contains(got.Path, `\`) && !strings.Contains("/"+got.Path+"/", "/.git/")
		if entries[0].Err == nil && (!isInside || got.URL != "" && !safeAddress.MatchString(got.URL)) {
			t.Fatalf("%+v is admitted", got)
		}
	})
}
