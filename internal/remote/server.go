package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/lazy"
)

// A Server is a read-only OCI registry over a layout, as it was when opened.
type Server struct {
	layout       *Layout
	repositories map[string]Repository // by the name they are served under
}

// NewServer serves a repository HOST/a/b of the layout as a/b. The repository
// with no name, if there is one, answers to every name that no other has.
func NewServer(layout *Layout) (*Server, error) {
	refs, err := layout.References()
	s, origins := &Server{layout, map[string]Repository{}}, map[string]string{}
	for _, where := range refs {
		if other, taken := origins[where.Path()]; taken && other != where.Repository {
			return nil, fmt.Errorf("%s and %s would both be served as %s; mirror them into separate layouts", other, where.Repository, where.Path())
		}
		origins[where.Path()], s.repositories[where.Path()] = where.Repository, layout.Repository(where.Repository)
	}
	return s, err
}

// Repositories lists the names that are served.
func (s *Server) Repositories() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.repositories)), func(name string) bool { return name == "" })
}

// Serve answers on listener until ctx ends, and then gives the requests under way ten seconds to finish.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: s, ReadTimeout: 30 * time.Second, WriteTimeout: 30 * time.Minute, IdleTimeout: 2 * time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	_ = server.Shutdown(grace)
	return server.Close()
}

var route = lazy.Regexp(`^/v2/(.+)/(manifests|blobs|referrers|tags)/([^/]+)$`)

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Docker-Distribution-API-Version", "registry/2.0")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	parts := route().FindStringSubmatch(r.URL.Path)
	switch {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		refuse(w, http.StatusMethodNotAllowed, errcode.ErrorCodeUnsupported, "this registry is read-only")
	case r.URL.Path == "/v2/" || r.URL.Path == "/v2":
		reply(w, http.StatusOK, struct{}{})
	case r.URL.Path == "/v2/_catalog":
		reply(w, http.StatusOK, struct {
			Repositories []string `json:"repositories"`
		}{page(w, r, s.Repositories())})
	case parts == nil || parts[2] == "tags" && parts[3] != "list":
		refuse(w, http.StatusNotFound, errcode.ErrorCodeUnsupported, "no such endpoint")
	default:
		s.serveRepository(w, r, parts[1], parts[2], parts[3])
	}
}

func (s *Server) serveRepository(w http.ResponseWriter, r *http.Request, name, kind, subject string) {
	repo := s.repositories[name]
	if repo == nil {
		repo = s.repositories[""]
	}
	switch d := digest.Digest(subject); {
	case repo == nil:
		refuse(w, http.StatusNotFound, errcode.ErrorCodeNameUnknown, "no such repository")
	case kind == "tags":
		tags, _ := repo.Tags(r.Context())
		reply(w, http.StatusOK, struct {
			Name string   `json:"name"`
			Tags []string `json:"tags"`
		}{name, page(w, r, tags)})
	case kind == "manifests":
		m, err := repo.Manifest(r.Context(), subject)
		serveManifest(w, r, m, err)
	case d.Validate() != nil:
		refuse(w, http.StatusBadRequest, errcode.ErrorCodeDigestInvalid, "not a digest")
	case kind == "referrers":
		m, err := referrersIndex(w, r, repo, d)
		serveManifest(w, r, m, err)
	default:
		file, err := s.layout.files.open(blobPath(d))
		if err != nil {
			refuse(w, http.StatusNotFound, errcode.ErrorCodeBlobUnknown, "no such blob")
			return
		}
		defer file.Close()
		serveContent(w, r, "application/octet-stream", d, file)
	}
}

func referrersIndex(w http.ResponseWriter, r *http.Request, repo Repository, subject digest.Digest) (*artifact.Manifest, error) {
	listed, err := repo.Referrers(r.Context(), subject)
	if err != nil {
		return nil, err
	}
	wanted, kept := r.URL.Query().Get("artifactType"), []oci.Descriptor{}
	if wanted != "" {
		w.Header().Set("OCI-Filters-Applied", "artifactType")
	}
	for _, entry := range listed {
		m, err := repo.Manifest(r.Context(), entry.Digest.String())
		if err != nil {
			return nil, err
		}
		if entry = m.Listing(); wanted == "" || entry.ArtifactType == wanted {
			kept = append(kept, entry)
		}
	}
	return artifact.NewIndex(kept)
}

var mediaType = lazy.Regexp(`^application/vnd\.[\w.-]+\+json$`)

func serveManifest(w http.ResponseWriter, r *http.Request, m *artifact.Manifest, err error) {
	switch {
	case errors.Is(err, fault.NotFound), errors.Is(err, fault.Invalid), err == nil && !mediaType().MatchString(m.MediaType):
		refuse(w, http.StatusNotFound, errcode.ErrorCodeManifestUnknown, "no such manifest")
	case err != nil:
		refuse(w, http.StatusInternalServerError, errcode.ErrorCodeManifestInvalid, "the layout is damaged; run plugship verify on it")
	default:
		serveContent(w, r, m.MediaType, m.Digest, bytes.NewReader(m.Raw))
	}
}

func serveContent(w http.ResponseWriter, r *http.Request, contentType string, d digest.Digest, content io.ReadSeeker) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Docker-Content-Digest", d.String())
	w.Header().Set("ETag", strconv.Quote(d.String()))
	http.ServeContent(w, r, "", time.Time{}, content)
}

// page applies the parameters n and last to sorted names, and links to the next page.
func page(w http.ResponseWriter, r *http.Request, names []string) []string {
	start, found := slices.BinarySearch(names, r.URL.Query().Get("last"))
	if found {
		start++
	}
	names = append([]string{}, names[start:]...)
	if n, err := strconv.Atoi(r.URL.Query().Get("n")); err == nil && n >= 0 && n < len(names) {
		if names = names[:n]; n > 0 {
			w.Header().Set("Link", fmt.Sprintf(`<%s?n=%d&last=%s>; rel="next"`, r.URL.EscapedPath(), n, url.QueryEscape(names[n-1])))
		}
	}
	return names
}

func refuse(w http.ResponseWriter, status int, code, message string) {
	reply(w, status, struct {
		Errors errcode.Errors `json:"errors"`
	}{errcode.Errors{{Code: code, Message: message}}})
}

func reply[T any](w http.ResponseWriter, status int, document T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(document)
}
