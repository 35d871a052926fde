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
	releases, err := layout.References()
	if err != nil {
		return nil, err
	}
	repositories := map[string]Repository{}
	origins := map[string]string{}
	for _, release := range releases {
		name := release.Path()
		if other, taken := origins[name]; taken && other != release.Repository {
			return nil, fmt.Errorf("%s and %s would both be served as %s; mirror them into separate layouts",
				other, release.Repository, name)
		}
		origins[name] = release.Repository
		repositories[name] = layout.Repository(release.Repository)
	}
	return &Server{layout: layout, repositories: repositories}, nil
}

// Repositories lists the names that are served.
func (s *Server) Repositories() []string {
	names := slices.Sorted(maps.Keys(s.repositories))
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// Serve answers on listener until ctx ends, and then gives the requests under way ten seconds to finish.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:      s,
		ReadTimeout:  30 * time.Second,
		WriteTimeout: 30 * time.Minute,
		IdleTimeout:  2 * time.Minute,
		ErrorLog:     log.New(io.Discard, "", 0),
	}
	// The channel has room for the one result, so the goroutine ends even if nobody reads it.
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

// An endpoint is what a path of the form /v2/REPOSITORY/KIND/TARGET asks for.
type endpoint struct{ repository, kind, target string }

func parseEndpoint(path string) (endpoint, bool) {
	parts := route().FindStringSubmatch(path)
	if parts == nil {
		return endpoint{}, false
	}
	e := endpoint{repository: parts[1], kind: parts[2], target: parts[3]}
	if e.kind == "tags" && e.target != "list" {
		return endpoint{}, false
	}
	return e, true
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Docker-Distribution-API-Version", "registry/2.0")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	e, isEndpoint := parseEndpoint(r.URL.Path)
	switch {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		refuse(w, http.StatusMethodNotAllowed, errcode.ErrorCodeUnsupported, "this registry is read-only")
	case r.URL.Path == "/v2/" || r.URL.Path == "/v2":
		reply(w, http.StatusOK, struct{}{})
	case r.URL.Path == "/v2/_catalog":
		reply(w, http.StatusOK, catalog{Repositories: page(w, r, s.Repositories())})
	case isEndpoint:
		s.serveRepository(w, r, e)
	default:
		refuse(w, http.StatusNotFound, errcode.ErrorCodeUnsupported, "no such endpoint")
	}
}

func (s *Server) serveRepository(w http.ResponseWriter, r *http.Request, e endpoint) {
	repo := s.repositories[e.repository]
	if repo == nil {
		repo = s.repositories[""]
	}
	d := digest.Digest(e.target)
	switch {
	case repo == nil:
		refuse(w, http.StatusNotFound, errcode.ErrorCodeNameUnknown, "no such repository")
	case e.kind == "tags":
		tags, _ := repo.Tags(r.Context())
		reply(w, http.StatusOK, tagList{Name: e.repository, Tags: page(w, r, tags)})
	case e.kind == "manifests":
		m, err := repo.Manifest(r.Context(), e.target)
		serveManifest(w, r, m, err)
	case d.Validate() != nil:
		refuse(w, http.StatusBadRequest, errcode.ErrorCodeDigestInvalid, "not a digest")
	case e.kind == "referrers":
		m, err := referrersIndex(w, r, repo, d)
		serveManifest(w, r, m, err)
	default:
		s.serveBlob(w, r, d)
	}
}

func (s *Server) serveBlob(w http.ResponseWriter, r *http.Request, d digest.Digest) {
	file, err := s.layout.files.open(blobPath(d))
	if err != nil {
		refuse(w, http.StatusNotFound, errcode.ErrorCodeBlobUnknown, "no such blob")
		return
	}
	defer file.Close()
	serveContent(w, r, "application/octet-stream", d, file)
}

func referrersIndex(
	w http.ResponseWriter, r *http.Request, repo Repository, subject digest.Digest,
) (*artifact.Manifest, error) {
	listed, err := repo.Referrers(r.Context(), subject)
	if err != nil {
		return nil, err
	}
	wanted := r.URL.Query().Get("artifactType")
	if wanted != "" {
		w.Header().Set("OCI-Filters-Applied", "artifactType")
	}
	kept := []oci.Descriptor{}
	for _, entry := range listed {
		m, err := repo.Manifest(r.Context(), entry.Digest.String())
		if err != nil {
			return nil, err
		}
		// The type in a layout's entry cannot be relied on, so it is taken from the manifest.
		listing := m.Listing()
		if wanted == "" || listing.ArtifactType == wanted {
			kept = append(kept, listing)
		}
	}
	return artifact.NewIndex(kept)
}

var mediaType = lazy.Regexp(`^application/vnd\.[\w.-]+\+json$`)

func serveManifest(w http.ResponseWriter, r *http.Request, m *artifact.Manifest, err error) {
	// The media type becomes the Content-Type, so a layout must not be free to choose one such as text/html.
	hasOtherType := err == nil && !mediaType().MatchString(m.MediaType)
	switch {
	case errors.Is(err, fault.NotFound), errors.Is(err, fault.Invalid), hasOtherType:
		refuse(w, http.StatusNotFound, errcode.ErrorCodeManifestUnknown, "no such manifest")
	case err != nil:
		const message = "the layout is damaged; run plugship verify on it"
		refuse(w, http.StatusInternalServerError, errcode.ErrorCodeManifestInvalid, message)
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
	query := r.URL.Query()
	start, found := slices.BinarySearch(names, query.Get("last"))
	if found {
		start++
	}
	// The copy is never nil, so an empty page is [] in JSON.
	rest := append([]string{}, names[start:]...)
	n, err := strconv.Atoi(query.Get("n"))
	hasLimit := err == nil && n >= 0
	if !hasLimit || n >= len(rest) {
		return rest
	}
	if n > 0 {
		last := url.QueryEscape(rest[n-1])
		w.Header().Set("Link", fmt.Sprintf(`<%s?n=%d&last=%s>; rel="next"`, r.URL.EscapedPath(), n, last))
	}
	return rest[:n]
}

// These are the JSON documents of the distribution API.
type (
	catalog struct {
		Repositories []string `json:"repositories"`
	}
	tagList struct {
		Name string   `json:"name"`
		Tags []string `json:"tags"`
	}
	errorList struct {
		Errors errcode.Errors `json:"errors"`
	}
)

func refuse(w http.ResponseWriter, status int, code, message string) {
	reply(w, status, errorList{Errors: errcode.Errors{{Code: code, Message: message}}})
}

func reply[T any](w http.ResponseWriter, status int, document T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(document)
}
