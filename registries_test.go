package plugship_test

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/internal/testregistry"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/ref"
)

func TestLargePluginRoundTripAndEdit(t *testing.T) {
	t.Parallel()
	registry, client, dir := newProxy(t, false), newClient(t, plugship.Options{}), testplugin.New(t, "large", "1.0.0", 5000, 5000)
	key, trusted := newKey(t)
	first := push(t, client, dir, registry.host+"/large", key)
	before := must.Get(client.Pull(t.Context(), first.Reference, trusted))
	if err := testplugin.Compare(before.Root, dir); err != nil {
		t.Fatal(err)
	}

	edit := map[string]string{"plugin.json": testplugin.Manifest("large", "1.0.1"), "lib/20/file20.txt": "edited"}
	// The edited copy in the old tree must not be carried into the new one.
	spoiled := filepath.Join(before.Root, "lib/03/file3.txt")
	if err := cmp.Or(testplugin.WriteFiles(dir, edit), os.Chmod(spoiled, 0o644), os.WriteFile(spoiled, []byte("spoiled"), 0o644)); err != nil {
		t.Fatal(err)
	}
	second := push(t, client, dir, registry.host+"/large", key)
	if second.Uploaded > first.Uploaded/8 {
		t.Errorf("an edit uploaded %d of %d bytes", second.Uploaded, first.Uploaded)
	}
	registry.inject(nil)
	after := must.Get(client.Pull(t.Context(), second.Reference, trusted))
	if err := testplugin.Compare(after.Root, dir); err != nil {
		t.Fatal(err)
	} else if fetched := registry.seen("GET", "/blobs/"); len(fetched) != 2 {
		t.Errorf("fetched %v, want the manifest's layer and the edited one", fetched)
	}
	const unchanged = "lib/39/file39.txt"
	if !os.SameFile(must.Get(os.Stat(filepath.Join(before.Root, unchanged))), must.Get(os.Stat(filepath.Join(after.Root, unchanged)))) {
		t.Error("the two releases do not share an unchanged file")
	}
}

func TestPublishOrder(t *testing.T) {
	t.Parallel()
	registry := newProxy(t, false)
	key, _ := newKey(t)
	pushed := push(t, newClient(t, plugship.Options{}), testplugin.New(t, "tool", "1.0.0", 1, 10), registry.host+"/tool", key)
	var names []string
	for _, request := range registry.seen("PUT", "/manifests/") {
		names = append(names, filepath.Base(request))
	}
	if want := []string{pushed.Digest.String(), ref.ReferrerTag(pushed.Digest, pushed.Signature), ref.ReferrersTag(pushed.Digest), "1.0.0"}; !slices.Equal(names, want) {
		t.Errorf("manifests were written as %v, want %v", names, want)
	}
	if others := slices.Concat(registry.seen("DELETE", ""), registry.seen("PATCH", "")); len(others) > 0 {
		t.Errorf("deletes and chunks are not needed, but there were %v", others)
	}
}

// cutShort answers as the registry would, and breaks off half way.
func (p *proxy) cutShort(w http.ResponseWriter, r *http.Request) {
	whole := httptest.NewRecorder()
	p.registry.ServeHTTP(whole, r)
	maps.Copy(w.Header(), whole.Header())
	if whole.Body.Len() > 1 {
		w.Header().Set("Content-Length", fmt.Sprint(whole.Body.Len()))
		w.WriteHeader(whole.Code)
		_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/2])
		w.(http.Flusher).Flush()
	}
	panic(http.ErrAbortHandler)
}

func TestAThirdOfRequestsFail(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			registry, dir := newProxy(t, seed%2 == 0), testplugin.New(t, "tool", "1.0.0", 30, 100_000)
			var mu sync.Mutex
			random, failures := rand.New(rand.NewPCG(seed, 0)), map[string]int{}
			registry.inject(func(w http.ResponseWriter, r *http.Request) bool {
				mu.Lock()
				roll := random.IntN(9)
				// An upload is two requests, so with at most five failures of each it never runs out of attempts.
				request := r.Method + " " + strings.Split(r.URL.Path, "/uploads/")[0] + r.URL.Query().Get("digest")
				if roll < 3 && failures[request] == 5 {
					roll = 3
				}
				if roll < 3 {
					failures[request]++
				}
				mu.Unlock()
				if roll < 3 {
					[]http.HandlerFunc{refusing(429, "TOOMANYREQUESTS", "slow down"), refusing(503, "UNAVAILABLE", "later"), registry.cutShort}[roll](w, r)
				}
				return roll < 3
			})
			key, trusted := newKey(t)
			client, ref := newClient(t, plugship.Options{}), registry.host+"/tool:1.0.0"
			push(t, client, dir, ref, key)
			pulled, err := client.Pull(t.Context(), ref, trusted)
			if err != nil || len(failures) == 0 {
				t.Fatalf("got %v after the failures %v", err, failures)
			}
			if err := testplugin.Compare(pulled.Root, dir); err != nil {
				t.Fatal(err)
			}
		})
	}
}

func firstTimes(n int32, fault func(http.ResponseWriter, *http.Request) bool, hit func(*http.Request) bool) func(http.ResponseWriter, *http.Request) bool {
	var count atomic.Int32
	return func(w http.ResponseWriter, r *http.Request) bool { return hit(r) && count.Add(1) <= n && fault(w, r) }
}

func isUpload(r *http.Request) bool { return r.Method == http.MethodPut && r.URL.Query().Has("digest") }
func isDownload(r *http.Request) bool {
	return r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/blobs/")
}

func stall(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

func TestFaultsThatAreSurvived(t *testing.T) {
	type fault = func(http.ResponseWriter, *http.Request) bool
	// Each download is cut once, and the registry then treats the range as rest says.
	resuming := func(rest func(*proxy, http.ResponseWriter, *http.Request)) func(*proxy) fault {
		return func(p *proxy) fault {
			cut := firstTimes(1, on("GET", "", p.cutShort), isDownload)
			return func(w http.ResponseWriter, r *http.Request) bool {
				if r.Header.Get("Range") != "" {
					rest(p, w, r)
					return true
				}
				return cut(w, r)
			}
		}
	}
	ranged := func(value string) func(*proxy, http.ResponseWriter, *http.Request) {
		return func(p *proxy, w http.ResponseWriter, r *http.Request) {
			r.Header.Set("Range", value)
			p.registry.ServeHTTP(w, r)
		}
	}
	for name, makeFault := range map[string]func(*proxy) fault{
		"uploads fail with 503": func(*proxy) fault { return firstTimes(4, on("PUT", "", refusing(503, "X", "x")), isUpload) },
		"uploads are reset":     func(p *proxy) fault { return firstTimes(4, on("PUT", "", p.cutShort), isUpload) },
		"an upload stalls":      func(*proxy) fault { return firstTimes(1, on("PUT", "", stall), isUpload) },
		"a download stalls":     func(*proxy) fault { return firstTimes(1, on("GET", "", stall), isDownload) },
		"a session expires": func(*proxy) fault {
			return firstTimes(1, on("PUT", "", refusing(404, "BLOB_UPLOAD_UNKNOWN", "x")), isUpload)
		},
		"a range is honoured":    resuming(func(p *proxy, w http.ResponseWriter, r *http.Request) { p.registry.ServeHTTP(w, r) }),
		"a range is ignored":     resuming(ranged("")),
		"a range starts at zero": resuming(ranged("bytes=0-")),
		"a range is another":     resuming(ranged("bytes=7-")),
		"a range gives 500":      resuming(func(_ *proxy, w http.ResponseWriter, r *http.Request) { refusing(500, "X", "x")(w, r) }),
		"mounts are refused":     func(*proxy) fault { return on("POST", "mount=", refusing(403, "DENIED", "no")) },
		"referrers give 405":     func(*proxy) fault { return on("GET", "/referrers/", refusing(405, "UNSUPPORTED", "no")) },
		"the API is claimed in a header, and absent": func(*proxy) fault {
			return func(w http.ResponseWriter, _ *http.Request) bool {
				w.Header().Set("OCI-Subject", "sha256:0")
				return false
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			registry, dir := newProxy(t, false), testplugin.New(t, "tool", "1.0.0", 4, 100_000)
			registry.inject(makeFault(registry))
			key, trusted := newKey(t)
			client := newClient(t, plugship.Options{Registry: plugship.RegistryOptions{Timeout: 2 * time.Second}})
			push(t, client, dir, registry.host+"/first/tool", key)
			push(t, client, dir, registry.host+"/second/tool", key)
			if err := testplugin.Compare(must.Get(client.Pull(t.Context(), registry.host+"/second/tool", trusted)).Root, dir); err != nil {
				t.Fatal(err)
			}
			if strings.Contains(name, "mount") && len(registry.seen("POST", "mount=")) == 0 {
				t.Error("no mount was tried")
			}
		})
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	t.Parallel()
	registry, client := newProxy(t, true), newClient(t, plugship.Options{})
	push(t, client, testplugin.New(t, "tool", "1.0.0", 1, 10), registry.host+"/tool", nil)
	var open atomic.Int64
	registry.inject(on("GET", "/tags/list", func(w http.ResponseWriter, r *http.Request) {
		if open.CompareAndSwap(0, time.Now().Add(time.Second).UnixNano()) {
			w.Header().Set("Retry-After", "1")
			refusing(429, "TOOMANYREQUESTS", "wait")(w, r)
		} else if time.Now().UnixNano() < open.Load() {
			refusing(403, "DENIED", "too soon")(w, r)
		} else {
			registry.registry.ServeHTTP(w, r)
		}
	}))
	must.Get(client.Versions(t.Context(), registry.host+"/tool"))

	registry.inject(on("GET", "/tags/list", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Retry-After", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
		refusing(429, "TOOMANYREQUESTS", "wait")(w, r)
	}))
	_, err := client.Versions(t.Context(), registry.host+"/tool")
	wantError(t, err, nil, "asks for a pause of")
}

func TestRefusalsNameTheRemedy(t *testing.T) {
	for remedy, fault := range map[string]func(http.ResponseWriter, *http.Request) bool{
		"--plain-image":              on("PUT", "/manifests/sha256:", refusing(400, "MANIFEST_INVALID", "their own words")),
		"create the repository tool": on("POST", "/uploads/", refusing(404, "NAME_UNKNOWN", "their own words")),
		"plugship login":             on("POST", "/uploads/", refusing(403, "DENIED", "their own words")),
		"tags named sha256-*":        on("PUT", "/manifests/sha256-", refusing(412, "PRECONDITION", "their own words")),
		`\x1b[2J`:                    on("PUT", "/manifests/", refusing(418, "X", `their own words\u001b[2J`)),
	} {
		t.Run(remedy, func(t *testing.T) {
			t.Parallel()
			registry, client := newProxy(t, false), newClient(t, plugship.Options{})
			registry.inject(fault)
			key, _ := newKey(t)
			_, err := client.Push(t.Context(), must.Get(plan.Build(testplugin.New(t, "tool", "1.0.0", 1, 10), plan.Options{})), registry.host+"/tool", plugship.PushOptions{Signer: key})
			wantError(t, err, nil, remedy)
			wantError(t, err, nil, "their own words")
			if tagged := registry.seen("PUT", "/manifests/1.0.0"); len(tagged) > 0 {
				t.Error("the tag was written")
			}
		})
	}
}

func TestPlainImageAndImmutableTags(t *testing.T) {
	t.Parallel()
	registry, client, dir := newProxy(t, false), newClient(t, plugship.Options{}), testplugin.New(t, "tool", "1.0.0", 1, 10)
	key, trusted := newKey(t)
	registry.inject(on("PUT", "/manifests/", func(w http.ResponseWriter, r *http.Request) {
		body := must.Get(io.ReadAll(r.Body))
		if r.Body = io.NopCloser(bytes.NewReader(body)); bytes.Contains(body, []byte("vnd.plugship")) {
			refusing(400, "MANIFEST_INVALID", "unknown type")(w, r)
		} else {
			registry.registry.ServeHTTP(w, r)
		}
	}))
	must.Get(client.Push(t.Context(), must.Get(plan.Build(dir, plan.Options{})), registry.host+"/tool", plugship.PushOptions{Signer: key, PlainImage: true}))
	pullSame(t, registry.host+"/tool", dir, trusted)

	// Such a registry refuses even the same manifest again, so none is sent.
	registry.inject(on("PUT", "", refusing(401, "UNAUTHORIZED", "immutable")))
	if again := push(t, client, dir, registry.host+"/tool", key); again.Status != plugship.Unchanged {
		t.Errorf("got %s", again.Status)
	}
}

func TestTagsArePagedWithABound(t *testing.T) {
	t.Parallel()
	registry, client := newProxy(t, true), newClient(t, plugship.Options{})
	for _, version := range []string{"1.0.0", "1.9.0", "2.0.0"} {
		push(t, client, testplugin.New(t, "tool", version, 1, 10), registry.host+"/tool", nil)
	}
	registry.inject(on("GET", "/tags/list", func(w http.ResponseWriter, r *http.Request) {
		r.URL.RawQuery = "n=1&last=" + r.URL.Query().Get("last")
		registry.registry.ServeHTTP(w, r)
	}))
	if got := must.Get(client.Pull(t.Context(), registry.host+"/tool", plugship.PullOptions{AllowUnsigned: true})); got.Version != "2.0.0" {
		t.Errorf("got %s from the first page", got.Version)
	}
	registry.inject(on("GET", "/tags/list", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Link", `</v2/tool/tags/list?last=a>; rel="next"`)
		fmt.Fprint(w, `{"tags":["a"]}`)
	}))
	_, err := client.Versions(t.Context(), registry.host+"/tool")
	wantError(t, err, nil, "the limit")

	key, trusted := newKey(t)
	push(t, client, testplugin.New(t, "tool", "2.0.0", 1, 10), registry.host+"/tool", key)
	registry.inject(on("GET", "/referrers/", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Link", `<`+r.URL.Path+`?page=next>; rel="next"`)
		w.Header().Set("Content-Type", "application/vnd.oci.image.index.v1+json")
		fmt.Fprint(w, `{"schemaVersion":2,"manifests":[]}`)
	}))
	_, err = client.Pull(t.Context(), registry.host+"/tool:2.0.0", trusted)
	wantError(t, err, nil, "the limit")
}

func TestDeadRegistries(t *testing.T) {
	t.Parallel()
	closed := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	closed.Close()
	client := newClient(t, plugship.Options{Registry: plugship.RegistryOptions{Timeout: 200 * time.Millisecond}})
	for _, host := range []string{closed.Addr().String(), testregistry.Serve(t, http.HandlerFunc(stall))} {
		_, err := client.Pull(t.Context(), host+"/tool:1.0.0", plugship.PullOptions{AllowUnsigned: true})
		wantError(t, err, nil, "cannot reach "+host)
	}
}

// Every token expires in the middle of the first upload, and downloads are redirected to another host.
func TestTokensExpireAndSecretsStayHome(t *testing.T) {
	t.Parallel()
	registry, dir := newProxy(t, false), testplugin.New(t, "tool", "1.0.0", 3, 1000)
	storage := testregistry.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("credentials followed a redirect")
		}
		registry.registry.ServeHTTP(w, r)
	}))
	var issued, expired atomic.Int32
	registry.inject(func(w http.ResponseWriter, r *http.Request) bool {
		var token int32
		_, _ = fmt.Sscanf(r.Header.Get("Authorization"), "Bearer s3cret-%d", &token)
		if isUpload(r) && expired.CompareAndSwap(0, issued.Load()) {
			token = 0
		}
		switch user, password, _ := r.BasicAuth(); {
		case r.URL.Path == "/token" && user+":"+password == "ci:s3cret":
			fmt.Fprintf(w, `{"token":"s3cret-%d"}`, issued.Add(1))
		case token <= expired.Load():
			w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+registry.host+`/token",service="test"`)
			refusing(401, "UNAUTHORIZED", "log in")(w, r)
		case isDownload(r):
			http.Redirect(w, r, "http://"+storage+r.URL.Path+"?signature=s3cret", http.StatusTemporaryRedirect)
		default:
			return false
		}
		return true
	})
	log := must.Get(os.Create(filepath.Join(t.TempDir(), "log")))
	defer log.Close()
	connect := func(host string) *plugship.Client {
		return newClient(t, plugship.Options{Registry: plugship.RegistryOptions{
			Logins: map[string]plugship.Login{host: {Username: "ci", Password: "s3cret"}, "elsewhere.example": {}},
			Log:    slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug})),
		}})
	}
	key, trusted := newKey(t)
	push(t, connect(registry.host), dir, registry.host+"/tool", key)
	must.Get(connect(registry.host).Pull(t.Context(), registry.host+"/tool", trusted))
	_, err := connect(storage).Pull(t.Context(), registry.host+"/tool", trusted)
	wantError(t, err, nil, "plugship login "+registry.host)
	if lines := must.Get(os.ReadFile(log.Name())); bytes.Contains(lines, []byte("s3cret")) || !bytes.Contains(lines, []byte(storage)) {
		t.Errorf("the log is\n%s", lines)
	}
}
