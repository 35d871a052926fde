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
	return d, r.do(ctx, r.name.At(blob.Digest), func(context.Context) error { return d.request() })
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

func (d *download) request() error {
	request, err := http.NewRequestWithContext(d.ctx, http.MethodGet, d.from.url(d.from.name.Repository+"/blobs/"+d.blob.Digest.String()), nil)
	if err != nil {
		return err
	}
	// Some registries fail on any range, so every third attempt goes without.
	if d.offset > 0 && d.backoff.attempts%3 != 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", d.offset))
	}
	response, err := d.from.client.Do(request) //nolint:bodyclose // Close does.
	if err != nil {
		return err
	}
	d.body = response.Body
	switch given := response.Header.Get("Content-Range"); {
	case response.StatusCode == http.StatusPartialContent && strings.HasPrefix(given, fmt.Sprintf("bytes %d-", d.offset)):
		return nil
	case response.StatusCode == http.StatusOK, response.StatusCode == http.StatusPartialContent && strings.HasPrefix(given, "bytes 0-"):
		if _, err = io.CopyN(io.Discard, d.body, d.offset); err == nil {
			return nil
		}
		err = bodyError{err}
	case request.Header.Get("Range") != "" && response.StatusCode != http.StatusNotFound:
		err = bodyError{fmt.Errorf("the registry answered %d to a request for the rest of a blob", response.StatusCode)}
	default:
		var said struct{ Errors errcode.Errors }
		_ = json.NewDecoder(io.LimitReader(d.body, 8<<10)).Decode(&said)
		err = &errcode.ErrorResponse{Method: request.Method, URL: request.URL, StatusCode: response.StatusCode, Errors: said.Errors}
	}
	d.Close()
	return err
}

func (d *download) Read(p []byte) (int, error) {
	for {
		n, err := d.body.Read(p)
		if d.offset += int64(n); err == nil || err == io.EOF {
			return n, err
		} else if d.offset >= d.blob.Size {
			return n, io.EOF
		} else if err := d.resume(bodyError{err}); err != nil || n > 0 {
			return n, explain(d.from.name.At(d.blob.Digest), d.from.oras.PlainHTTP, err)
		}
	}
}

func (d *download) resume(err error) error {
	d.Close()
	// Real progress earns new patience, so a long download survives any number of breaks.
	if d.offset-d.failed >= 64<<10 {
		d.backoff, d.failed = backoff{}, d.offset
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
