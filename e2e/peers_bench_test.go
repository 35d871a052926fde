//go:build outside

package e2e

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/internal/testregistry"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/verify"
)

// fromGo makes a plugin of parts of the Go installation, less hidden files and test keys.
func fromGo(b *testing.B, name string, parts ...string) string {
	dir := filepath.Join(testplugin.Dir(b, nil), name)
	check(b, testplugin.Write(dir, "1.0.0"))
	script := `cd "$(go env GOROOT)"; cp -R $@ "$0"; cd "$0"; chmod -R u+w .
		find . -name '.?*' -prune -exec rm -rf {} +; grep -rlI -e '-END .*PRIVATE KEY' . | xargs rm -f`
	if got := run(exec.Command("sh", append([]string{"-ec", script, dir}, parts...)...)); got.code != 0 {
		b.Fatalf("%+v", got)
	}
	return dir
}

// edited is the next release of a plugin, with one more file in the middle.
func edited(b *testing.B, dir string) string {
	next := filepath.Join(testplugin.Dir(b, nil), filepath.Base(dir))
	folders := must.Get(filepath.Glob(dir + "/*/*"))
	check(b, cmp.Or(os.CopyFS(next, os.DirFS(dir)), testplugin.WriteFiles(next, map[string]string{
		"plugin.json": testplugin.Manifest(filepath.Base(dir), "1.0.1"), folders[len(folders)/2][len(dir):] + ".added": "edit",
	})))
	return next
}

// A contender signs and pushes a folder, and verifies and pulls it into a folder that it gives.
type contender struct {
	name string
	push func(u *user, dir, ref string)
	pull func(u *user, ref string) string
}

func (u *user) shell(script string, args ...string) string {
	u.t.Helper()
	got := run(u.program("bash", append([]string{"-eo", "pipefail", "-c", script, "bash"}, args...)...))
	if got.code != 0 {
		u.t.Fatalf("%s: %+v", script, got)
	}
	return got.stdout
}

// The peers sign and fetch by digest, and cosign is told of no Sigstore service.
const (
	cosignSign   = `cosign sign -y --key $KEYS/cosign.key --signing-config $KEYS/none.json --trusted-root $KEYS/empty.json "$pinned" >/dev/null`
	cosignVerify = `pinned=${1%:*}@$(cosign verify --key $KEYS/cosign.pub --private-infrastructure --trusted-root $KEYS/empty.json "$1" | grep -om1 'sha256:[0-9a-f]*'); out=$(mktemp -dp .); `
)

func peer(name, push, pull string) contender {
	return contender{name,
		func(u *user, dir, ref string) {
			u.shell(`cd "$1"; pinned=$(`+push+`); `+cosignSign, filepath.Dir(dir), filepath.Base(dir), ref)
		},
		func(u *user, ref string) string {
			return filepath.Join(u.dir, u.shell(cosignVerify+pull+` >/dev/null; echo $out/*`, ref))
		}}
}

func (u *user) client() *plugship.Client {
	return must.Get(plugship.New(plugship.Options{CacheDir: u.cache, ConfigDir: u.dir, SystemConfigDir: u.dir, DataDir: u.dir, Dir: u.dir}))
}

var contenders = []contender{
	peer("oras", `oras push --plain-http "$3" "$2" --format 'go-template={{.reference}}'`, `oras pull --plain-http $pinned -o $out`),
	peer("crane", `tar -cf "$HOME/layer.tar" "$2"; crane append --oci-empty-base -f "$HOME/layer.tar" -t "$3"`, `crane export $pinned - | tar -xC $out`),
	{"command",
		func(u *user, dir, ref string) { u.shell(`plugship push "$1" "$2" --key $KEYS/cosign.key`, dir, ref) },
		func(u *user, ref string) string { return u.shell(`plugship pull "$1" --key $KEYS/cosign.pub`, ref) }},
	{"library",
		func(u *user, dir, ref string) {
			key := must.Get(verify.OpenKey(u.t.Context(), keyDir+"/cosign.key", func() ([]byte, error) { return []byte("test"), nil }))
			must.Get(u.client().Push(u.t.Context(), must.Get(plan.Build(dir, plan.Options{})), ref, plugship.PushOptions{Signer: key}))
		},
		func(u *user, ref string) string {
			signer := must.Get(verify.PublicKey(u.t.Context(), keyDir+"/cosign.pub"))
			return must.Get(u.client().Pull(u.t.Context(), ref, plugship.PullOptions{Signers: []verify.Signer{signer}})).Root
		}},
}

func benchUser(b *testing.B) *user {
	u := newUser(b)
	u.env = append(u.env, "KEYS="+keyDir)
	if _, absent := os.Stat(keyDir + "/none.json"); absent != nil {
		u.shell(`cd $KEYS; cosign signing-config create --out none.json; echo "$1" >empty.json`, emptyRoot)
	}
	return u
}

// timings holds, by metric, each round's time in milliseconds.
type timings map[string][]float64

func (t timings) add(name string, step func()) {
	start := time.Now()
	step()
	t[name] = append(t[name], float64(time.Since(start).Microseconds())/1000)
}

func (t timings) median(name string) float64 {
	return slices.Sorted(slices.Values(t[name]))[len(t[name])/2]
}

// report gives the medians of a job, and how many times faster the command is than the faster peer.
func (t timings) report(b *testing.B, jobs ...string) {
	b.ReportMetric(0, "ns/op")
	for _, job := range jobs {
		peers := t.median(job + "/oras")
		if t[job+"/crane"] != nil {
			peers = min(peers, t.median(job+"/crane"))
		}
		line := fmt.Sprintf("%-7s peer %5.0f ms, command %5.0f ms, %4.1fx", job, peers, t.median(job+"/command"), peers/t.median(job+"/command"))
		if t[job+"/library"] != nil {
			line += fmt.Sprintf(", library %5.0f ms", t.median(job+"/library"))
		}
		b.Log(line)
	}
}

func eachLink(b *testing.B, bench func(b *testing.B, near, host string)) {
	near := testregistry.Distribution(b, "")
	b.Run("near", func(b *testing.B) { bench(b, near, near) })
	b.Run("far", func(b *testing.B) { bench(b, near, farAway(b, near)) })
}

func freshName() string { return strings.ToLower(rand.Text()) }

// BenchmarkRelease pushes and pulls a plugin, and then its next release.
func BenchmarkRelease(b *testing.B) {
	for _, size := range [][]string{{"small", "src/text"}, {"medium", "src/net", "src/image", "src/go"}, {"large", "src/cmd", "pkg/tool/*/compile"}} {
		b.Run(size[0], func(b *testing.B) {
			first := fromGo(b, size[0], size[1:]...)
			releases := []struct{ job, dir, tag string }{{"", first, "1.0.0"}, {"re", edited(b, first), "1.0.1"}}
			eachLink(b, func(b *testing.B, _, host string) {
				times := timings{}
				for b.Loop() {
					for _, c := range contenders {
						u, repo := benchUser(b), host+"/"+freshName()+"/"+size[0]+":"
						for _, r := range releases {
							var pulled string
							times.add(r.job+"push/"+c.name, func() { c.push(u, r.dir, repo+r.tag) })
							times.add(r.job+"pull/"+c.name, func() { pulled = c.pull(u, repo+r.tag) })
							check(b, testplugin.Compare(pulled, r.dir))
						}
						check(b, os.RemoveAll(u.dir))
					}
				}
				times.report(b, "push", "pull", "repush", "repull")
			})
		})
	}
}

// BenchmarkFleet syncs and mirrors 40 small plugins. A peer works on eight at once.
func BenchmarkFleet(b *testing.B) {
	one, fleet := fromGo(b, "seed", "src/text/tabwriter"), testplugin.Dir(b, nil)
	for i := range 40 {
		dir := filepath.Join(fleet, fmt.Sprint("plugin", i))
		check(b, cmp.Or(os.CopyFS(dir, os.DirFS(one)), testplugin.Write(dir, "1.0.0")))
	}
	eachLink(b, func(b *testing.B, near, host string) {
		times, team := timings{}, freshName()
		benchUser(b).shell(`plugship push --all "$1" "$2" --key $KEYS/cosign.key`, fleet, near+"/"+team)
		refs := make([]string, 40)
		for i := range refs {
			refs[i] = fmt.Sprintf("%s/%s/plugin%d:1.0.0", host, team, i)
		}
		const eightAtOnce = `script=$1; shift; printf '%s\n' "$@" | xargs -P8 -n1 bash -eo pipefail -c "$script" bash`
		// Under another name, the registry cannot be asked to mount what it has.
		elsewhere := func() string { return strings.Replace(near, "127.0.0.1", "localhost", 1) + "/" + freshName() }
		for b.Loop() {
			u := benchUser(b)
			u.shell(`plugship add --key $KEYS/cosign.pub "$@"; rm -r cache`, refs...)
			times.add("sync/command", func() { u.shell(`plugship sync --locked`) })
			times.add("sync/oras", func() {
				u.shell(eightAtOnce, append([]string{cosignVerify + `oras pull --plain-http $pinned -o $out`}, refs...)...)
			})
			times.add("sync/crane", func() {
				u.shell(eightAtOnce, append([]string{cosignVerify + `crane export $pinned - | tar -xC $out`}, refs...)...)
			})
			times.add("mirror/command", func() { u.shell(`plugship mirror "$@"`, append(refs, "--to", elsewhere())...) })
			times.add("mirror/oras", func() {
				u.shell(eightAtOnce, append([]string{`oras cp -r --from-plain-http --to-plain-http $1 ` + elsewhere() + `/${1##*/}`}, refs...)...)
			})
			check(b, os.RemoveAll(u.cache))
			times.add("sync/library", func() { must.Get(u.client().Sync(b.Context(), plugship.SyncOptions{Locked: true})) })
			times.add("mirror/library", func() { must.Get(u.client().Mirror(b.Context(), refs, elsewhere(), plugship.MirrorOptions{})) })
		}
		times.report(b, "sync", "mirror")
	})
}
