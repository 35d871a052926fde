//go:build outside

package e2e

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/internal/testregistry"
)

// measure logs the time and the peak memory of one command. A child's peak starts from its
// parent's, so the small GNU time stands between this large process and the command.
func (u *user) measure(label string, args ...string) {
	u.t.Helper()
	times, report := timings{}, filepath.Join(u.dir, "peak")
	times.add(label, func() { u.shell(`command time -f %M -o "$1" plugship "${@:2}"`, append([]string{report}, args...)...) })
	kilobytes := must.Get(strconv.Atoi(strings.TrimSpace(string(must.Get(os.ReadFile(report))))))
	u.t.Logf("%-22s %6.0f ms %4d MB", label, times.median(label), kilobytes/1000)
}

func BenchmarkScale(b *testing.B) {
	host := testregistry.Distribution(b, "")
	for _, input := range []struct {
		name string
		make func(b *testing.B) string
	}{
		{"large", func(b *testing.B) string { return fromGo(b, "tool", "src/cmd", "pkg/tool/*/compile") }},
		{"ten-times-large", func(b *testing.B) string {
			large, dir := fromGo(b, "part", "src/cmd", "pkg/tool/*/compile"), testplugin.New(b, "tool", "1.0.0", 0, 0)
			for i := range 10 {
				check(b, os.CopyFS(filepath.Join(dir, fmt.Sprint("part", i)), os.DirFS(large)))
			}
			return dir
		}},
		{"random-500MB", func(b *testing.B) string {
			dir := testplugin.New(b, "tool", "1.0.0", 0, 0)
			file := must.Get(os.Create(filepath.Join(dir, "model.bin")))
			_, err := io.CopyN(file, rand.Reader, 500e6)
			check(b, cmp.Or(err, file.Close()))
			return dir
		}},
	} {
		b.Run(input.name, func(b *testing.B) {
			dir := input.make(b)
			for b.Loop() {
				u, ref := benchUser(b), host+"/"+freshName()+"/tool"
				u.measure("push", "push", dir, ref, "--key", keyDir+"/cosign.key")
				u.measure("pull", "pull", ref, "--key", keyDir+"/cosign.pub")
				u.measure("pull again", "pull", ref, "--key", keyDir+"/cosign.pub")
				u.measure("locate", "locate", "tool")
			}
		})
	}
}

func BenchmarkManyPlugins(b *testing.B) {
	for _, count := range []int{250, 1000, 2000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			fleet, host := testplugin.Dir(b, nil), testregistry.Distribution(b, "")
			var refs []string
			for i := range count {
				name := fmt.Sprint("plugin", i)
				check(b, cmp.Or(testplugin.Write(filepath.Join(fleet, name), "1.0.0"), testplugin.WriteFiles(fleet, map[string]string{name + "/notes.md": strings.Repeat(rand.Text(), 500)})))
				refs = append(refs, host+"/"+name+":1.0.0")
			}
			for b.Loop() {
				u := benchUser(b)
				u.measure("push --all", "push", "--all", fleet, host, "--key", keyDir+"/cosign.key")
				u.measure("write a bundle", append([]string{"mirror", "--to", "bundle.tar"}, refs...)...)
				u.measure("import it", "mirror", "bundle.tar", "--to", testregistry.Distribution(b, ""), "--key", keyDir+"/cosign.pub")
				u.measure("pull all from it", append([]string{"pull", "--mirror", "bundle.tar", "--key", keyDir + "/cosign.pub"}, refs...)...)
				u.measure("list", "list")
				u.measure("cache prune", "cache", "prune")
				times := timings{}
				for range 101 {
					times.add("version", func() { u.do("--version") })
					times.add("locate", func() { u.do("locate", "plugin7") })
					times.add("library", func() { must.Get(u.client().Locate("plugin7")) })
				}
				b.Logf("locate %.1f ms, %.2fx --version; library %.2f ms", times.median("locate"), times.median("locate")/times.median("version"), times.median("library"))
			}
		})
	}
}

func BenchmarkTenThousandTags(b *testing.B) {
	u, ref := benchUser(b), testregistry.Distribution(b, "")+"/tool"
	u.do("push", testplugin.New(b, "tool", "none", 1, 10), ref)
	repo, _, _ := testregistry.Open(ref)
	m := must.Get(repo.Manifest(b.Context(), "latest"))
	for i := range 10_000 {
		check(b, repo.PutManifest(b.Context(), m, fmt.Sprintf("1.%d.%d", i/100, i%100)))
	}
	for b.Loop() {
		u.measure("versions", "versions", ref)
		u.measure("pull a range", "pull", ref+"@^1", "--allow-unsigned")
	}
}
