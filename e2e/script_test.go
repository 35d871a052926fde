package e2e

import (
	"bufio"
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/internal/testregistry"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

func TestScripts(t *testing.T) { testscript.Run(t, scripts(t, "testdata/script")) }

// scripts runs each script of dir with an empty home and cache, and two empty
// registries: $REGISTRY has the referrers API and $OLD_REGISTRY does not.
func scripts(t *testing.T, dir string) testscript.Params {
	return testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			home := filepath.Join(env.WorkDir, ".home")
			env.Setenv("HOME", home)
			env.Setenv("BIN", binDir)
			env.Setenv("GOCOVERDIR", coverDir)
			env.Setenv("PLUGSHIP_CACHE", filepath.Join(env.WorkDir, ".cache"))
			env.Setenv("PLUGSHIP_SYSTEM_CONFIG", filepath.Join(env.WorkDir, ".system"))
			env.Setenv("COSIGN_PASSWORD", "test")
			env.Setenv("REGISTRY", testregistry.Start(t, true))
			env.Setenv("OLD_REGISTRY", testregistry.Start(t, false))
			// Making a key takes long by design, so every script gets the same two: cosign and other.
			return cmp.Or(os.Mkdir(home, 0o777), os.CopyFS(env.WorkDir, os.DirFS(keyDir)))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": status, "capture": capture, "release": release, "same": same, "plant": plant, "overwrite": overwrite, "replace": replace, "notrees": notrees, "serve": serve,
			"zero": zero, "emptyall": emptyall, "legacysign": legacysign, "waitfor": waitfor,
		},
	}
}

// status is "status CODE PROGRAM ARG...": the program must exit with that code.
func status(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// capture is "capture NAME": it sets the variable to the last stdout, trimmed.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
}

// release is "release DIR VERSION": it makes DIR a plugin of that version, named for the folder.
func release(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(testplugin.Write(ts.MkAbs(args[0]), args[1]))
}

// same is "same DIR DIR": both hold the same paths, bytes and executable bits.
func same(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(testplugin.Compare(ts.MkAbs(args[0]), ts.MkAbs(args[1])))
}

// plant is "plant REF REF": as a hostile registry could, it puts the first release and its signatures under the second name.
func plant(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(testregistry.Plant(args[0], args[1]))
}

// overwrite is "overwrite FILE TEXT", and does not mind that the file is read-only.
func overwrite(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.Chmod(ts.MkAbs(args[0]), 0o644))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(args[1]), 0o644))
}

// replace is "replace FILE OLD NEW". NEW may hold Go's escapes.
func replace(ts *testscript.TestScript, _ bool, args []string) {
	with, err := strconv.Unquote(`"` + strings.ReplaceAll(args[2], `"`, `\"`) + `"`)
	ts.Check(err)
	before := ts.ReadFile(args[0])
	if !strings.Contains(before, args[1]) {
		ts.Fatalf("%s does not contain %q", args[0], args[1])
	}
	overwrite(ts, false, []string{args[0], strings.Replace(before, args[1], with, 1)})
}

// notrees checks that the cache holds no unpacked file, published or staged.
func notrees(ts *testscript.TestScript, _ bool, _ []string) {
	for _, folder := range []string{"trees", "tmp"} {
		if entries, _ := os.ReadDir(filepath.Join(ts.Getenv("PLUGSHIP_CACHE"), folder)); len(entries) > 0 {
			ts.Fatalf("the cache has %s/%s", folder, entries[0].Name())
		}
	}
}

// serve is "serve NAME ARG...": it runs plugship serve until the script ends, and sets the variable to its address.
func serve(ts *testscript.TestScript, _ bool, args []string) {
	cmd := exec.Command("plugship", append([]string{"serve", "--addr", "127.0.0.1:0"}, args[1:]...)...)
	cmd.Dir = ts.MkAbs(".")
	out, err := cmd.StdoutPipe()
	ts.Check(cmp.Or(err, cmd.Start()))
	ts.Defer(func() {
		if err := cmp.Or(cmd.Process.Signal(os.Interrupt), cmd.Wait()); err != nil {
			ts.Fatalf("serve did not stop cleanly: %v", err)
		}
	})
	address, err := bufio.NewReader(out).ReadString('\n')
	ts.Check(err)
	ts.Setenv(args[0], strings.TrimSpace(address))
}

// zero is "zero FILE": as a power cut may, it fills the file with zeros and leaves its size and modification time.
func zero(ts *testscript.TestScript, _ bool, args []string) {
	info, err := os.Stat(ts.MkAbs(args[0]))
	ts.Check(err)
	time.Sleep(20 * time.Millisecond) // A file's times are only as fine as the kernel's tick.
	overwrite(ts, false, []string{args[0], strings.Repeat("\x00", int(info.Size()))})
	ts.Check(os.Chtimes(ts.MkAbs(args[0]), info.ModTime(), info.ModTime()))
}

// emptyall is "emptyall GLOB": as a power cut may, it empties every file that matches. There must be one.
func emptyall(ts *testscript.TestScript, _ bool, args []string) {
	files, _ := filepath.Glob(ts.MkAbs(args[0]))
	if len(files) == 0 {
		ts.Fatalf("nothing matches %s", args[0])
	}
	for _, file := range files {
		overwrite(ts, false, []string{file, ""})
	}
}

// legacysign is "legacysign REF PUBLIC_KEY_FILE": a new key, whose public half it writes, signs in cosign's older form.
func legacysign(ts *testscript.TestScript, _ bool, args []string) {
	ctx := context.Background()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), must.Get(cryptoutils.MarshalPublicKeyToPEM(key.Public())), 0o644))
	repo, at, err := testregistry.Open(args[0])
	ts.Check(err)
	subject := must.Get(repo.Manifest(ctx, at.Target())).Digest
	layer, payload := testplugin.LegacySignature(key, testplugin.LegacyKind, subject)
	ts.Check(repo.PutBlob(ctx, artifact.NewBlob(layer.MediaType, payload)))
	ts.Check(repo.PutBlob(ctx, verify.EmptyConfig()))
	m := must.Get(artifact.NewManifest(oci.Manifest{Config: verify.EmptyConfig().Descriptor, Layers: []oci.Descriptor{layer}}))
	ts.Check(repo.PutManifest(ctx, m, ref.SignatureTag(subject)))
}

// waitfor is "waitfor FILE": it waits for a program in the background to make the file.
func waitfor(ts *testscript.TestScript, _ bool, args []string) {
	for start := time.Now(); !exists(ts.MkAbs(args[0])); time.Sleep(time.Millisecond) {
		if time.Since(start) > time.Minute {
			ts.Fatalf("%s never came", args[0])
		}
	}
}
