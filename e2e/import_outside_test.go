//go:build outside

package e2e

import (
	"fmt"
	"testing"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/testregistry"
)

func TestImportOfManyRemoteEntries(t *testing.T) {
	const count, repositories = 233, 40
	c := newCurator(t)
	c.prefix = testregistry.Distribution(t, "") + "/vendor"
	var entries []string
	for r := range repositories {
		repo := fmt.Sprint("r", r)
		for i := r; i < count; i += repositories {
			name := fmt.Sprint("p", i)
			c.write(repo, pluginAt(name+"/", name, "1.0.0", name))
		}
		commit := c.commit(repo, nil)
		for i := r; i < count; i += repositories {
			entries = append(entries, entryOf(fmt.Sprint("p", i), `{"source":"git-subdir","url":"%s/%s","path":"p%d","sha":%q}`, c.url, repo, i, commit))
		}
	}
	c.commit("market", marketOf(entries...))
	all, _ := c.imports(0, c.url+"/market")
	if len(all) != count {
		t.Fatalf("%d results", len(all))
	}
	reader := newUser(t)
	for name, got := range all {
		if got.Status != plugship.Published {
			t.Errorf("%+v", got)
		}
		wantIn(t, reader.do("verify", c.prefix+"/"+name+":1.0.0", c.trust, "--json"), got.Digest.String())
	}
}

// BenchmarkImport publishes a marketplace with an empty cache, beside a shallow clone and push --all.
func BenchmarkImport(b *testing.B) {
	c := newCurator(b)
	host := testregistry.Distribution(b, "")
	var entries []string
	for i := range 91 {
		name := fmt.Sprint("p", i)
		c.write("market", pluginAt("plugins/"+name+"/", name, "1.0.0", name))
		entries = append(entries, entryOf(name, `"./plugins/%s"`, name))
	}
	c.commit("market", marketOf(entries...))
	times := timings{}
	for b.Loop() {
		c.cache = b.TempDir()
		times.add("import", func() { c.do("import", c.url+"/market", host+"/"+freshName(), c.sign) })
		c.cache = b.TempDir()
		times.add("clone+push", func() {
			clone := freshName()
			c.git("clone", "-q", "--depth", "1", c.url+"/market", clone)
			c.do("push", "--all", clone, host+"/"+clone, c.sign)
		})
	}
	b.ReportMetric(0, "ns/op")
	for name := range times {
		b.ReportMetric(times.median(name), name+"-ms")
	}
}
