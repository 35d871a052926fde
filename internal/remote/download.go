package remote

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/registry/remote/errcode"
)

func (r *registryRepository) Open(ctx context.Context, blob oci.Descriptor) (io.ReadCloser, error) {
	d := &download{ctx: r.scoped(ctx), from: r, blob: blob}
	err := r.do(ctx, r.name.At(blob.Digest), func(context.Context) error { return d.request() })
	return d, err
}

// A download reads a blob, and goes on from where it was if the connection
// breaks. ORAS can seek, but only where the registry advertises ranges.
type download struct {
	ctx     context.Context
	from    *registryRepository
	blob    oci.Descriptor
	body    io.ReadCloser
	offset  int64
	backoff backoff
	failed  int64 // the offset at which the backoff began
}

// request asks for the blob from the offset on, and leaves the body at that offset.
func (d *download) request() error {
	address := d.from.url(d.from.name.Repository + "/blobs/" + d.blob.Digest.String())
	request, err := http.NewRequestWithContext(d.ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	// Some registries fail on any range, so every third attempt goes without.
	if d.offset > 0 && d.backoff.attempts%3 != 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", d.offset))
	}
	response, err := d.from.client.Do(request) //nolint:bodyclose // The download's Close method closes it.
	if err != nil {
		return err
	}
	d.body = response.Body
	if err := d.seekToOffset(request, response); err != nil {
		d.Close()
		return err
	}
	return nil
}

// seekToOffset accepts the rest of the blob, or the whole of it, of which it skips what has been read already.
func (d *download) seekToOffset(request *http.Request, response *http.Response) error {
	if isRangeFrom(response, d.offset) {
		return nil
	}
	isWhole := response.StatusCode == http.StatusOK || isRangeFrom(response, 0)
	if isWhole {
		if _, err := io.CopyN(io.Discard, response.Body, d.offset); err != nil {
			return bodyError{err}
		}
		return nil
	}
	askedForRange := request.Header.Get("Range") != ""
	if askedForRange && response.StatusCode != http.StatusNotFound {
		err := fmt.Errorf("the registry answered %d to a request for the rest of a blob", response.StatusCode)
		return bodyError{err}
	}
	return errorResponse(request, response)
}

func isRangeFrom(response *http.Response, offset int64) bool {
	return response.StatusCode == http.StatusPartialContent &&
		strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", offset))
}

// errorResponse gives a refusal the type that ORAS does, so that it is retried and explained like any other.
func errorResponse(request *http.Request, response *http.Response) error {
	var body struct{ Errors errcode.Errors }
	_ = json.NewDecoder(io.LimitReader(response.Body, 8<<10)).Decode(&body)
	return &errcode.ErrorResponse{
		Method:     request.Method,
		URL:        request.URL,
		StatusCode: response.StatusCode,
		Errors:     body.Errors,
	}
}

func (d *download) Read(p []byte) (int, error) {
	for {
		n, err := d.body.Read(p)
		d.offset += int64(n)
		if err == nil || err == io.EOF {
			return n, err
		}
		if d.offset >= d.blob.Size {
			// The connection broke after the last byte, so nothing is lost.
			return n, io.EOF
		}
		if err := d.resume(bodyError{err}); err != nil {
			return n, explain(d.from.name.At(d.blob.Digest), d.from.oras.PlainHTTP, err)
		}
		if n > 0 {
			return n, nil
		}
	}
}

func (d *download) resume(err error) error {
	d.Close()
	// The backoff starts afresh after 64 KiB of progress, so a long download survives any number of breaks.
	if d.offset-d.failed >= 64<<10 {
		d.backoff = backoff{}
		d.failed = d.offset
	}
	for err != nil {
		if err := d.backoff.wait(d.ctx, err); err != nil {
			return err
		}
		err = d.request()
	}
	return nil
}

func (d *download) Close() error { return d.body.Close() }
