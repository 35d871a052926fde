package wheel

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/csv"
	"encoding/json"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/flate"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/plan"
)

const (
	markerName = "agent_plugins.json"
	infoSuffix = ".dist-info"
)

// A marker says where a distribution's plugin is.
type marker struct {
	Root  string   `json:"root"` // from the folder that holds the .dist-info; absolute for an editable install
	Files []string `json:"files"`
}

func top(name string) string {
	folder, _, _ := strings.Cut(name, "/")
	return folder
}

// distInfo finds the wheel's one .dist-info folder.
func distInfo(members []*zip.File) (string, error) {
	var found []string
	seen := map[string]bool{}
	for _, m := range members {
		if seen[m.Name] || !fs.ValidPath(strings.TrimSuffix(m.Name, "/")) {
			return "", fault.New(fault.Invalid, "member %.300q appears twice or leaves the archive", m.Name)
		}
		if seen[m.Name] = true; strings.HasSuffix(top(m.Name), infoSuffix) && !slices.Contains(found, top(m.Name)) {
			found = append(found, top(m.Name))
		}
	}
	if len(found) != 1 {
		return "", fault.New(fault.Invalid, "a wheel has one .dist-info folder, and this has %d", len(found))
	} else if !seen[found[0]+"/WHEEL"] {
		return "", fault.New(fault.Invalid, "it is not a wheel: it has no %q", found[0]+"/WHEEL")
	}
	return found[0], nil
}

func rewriteWheel(ctx context.Context, out io.Writer, in io.ReaderAt, size int64, p *plan.Plan, result *Result) error {
	old, err := zip.NewReader(in, size)
	if err != nil {
		return fault.New(fault.Invalid, "it is not a whole zip archive: the directory at its end is missing or damaged (%w)", err)
	}
	info, err := distInfo(old.File)
	if err != nil {
		return err
	}
	root := strings.TrimSuffix(info, infoSuffix) + plan.Staged
	var code, metadata []*zip.File
	for _, m := range old.File {
		switch {
		case m.Name == info+"/"+markerName, strings.HasSuffix(top(m.Name), plan.Staged) && top(m.Name) != plan.Staged:
			result.Replaced = true
		case m.Name == info+"/RECORD.jws", m.Name == info+"/RECORD.p7s":
			result.RemovedSignatures = append(result.RemovedSignatures, m.Name)
		case m.Name == info+"/RECORD":
		case top(m.Name) == info:
			metadata = append(metadata, m)
		default:
			code = append(code, m)
		}
	}
	w := newWheelWriter(ctx, out)
	w.keep(code)
	for _, f := range p.Files {
		w.add(root+"/"+f.Target, f.Mode(), f)
	}
	// The format asks for .dist-info at the end.
	w.keep(metadata)
	document, _ := json.Marshal(marker{root, p.Targets()})
	w.add(info+"/"+markerName, 0o644, bytes.NewReader(document))
	return w.finish(info+"/RECORD", old.Comment)
}

// A wheelWriter writes members and their RECORD. After an error it does nothing more.
type wheelWriter struct {
	ctx     context.Context
	archive *zip.Writer
	record  [][]string
	err     error
}

func newWheelWriter(ctx context.Context, out io.Writer) *wheelWriter {
	w := &wheelWriter{ctx: ctx, archive: zip.NewWriter(out)}
	compressor, _ := flate.NewWriter(nil, 6)
	w.archive.RegisterCompressor(zip.Deflate, func(out io.Writer) (io.WriteCloser, error) {
		compressor.Reset(out)
		return compressor, nil
	})
	return w
}

func (w *wheelWriter) failed() bool {
	w.err = cmp.Or(w.err, w.ctx.Err())
	return w.err != nil
}

func (w *wheelWriter) list(name string, sum []byte, size int64) {
	w.record = append(w.record, []string{name, "sha256=" + base64.RawURLEncoding.EncodeToString(sum), strconv.FormatInt(size, 10)})
}

// keep copies members as they are, still compressed.
func (w *wheelWriter) keep(members []*zip.File) {
	for _, m := range members {
		if w.failed() {
			return
		}
		hash := sha256.New()
		content, err := m.Open()
		if err == nil {
			_, err = io.Copy(hash, content)
		}
		if err != nil {
			w.err = fault.New(fault.Invalid, "member %.300q is damaged: %w", m.Name, err)
		} else if w.err = w.archive.Copy(m); !strings.HasSuffix(m.Name, "/") {
			w.list(m.Name, hash.Sum(nil), int64(m.UncompressedSize64))
		}
	}
}

func (w *wheelWriter) add(name string, mode fs.FileMode, content io.WriterTo) {
	if w.failed() {
		return
	}
	header := &zip.FileHeader{Name: name, Method: zip.Deflate, ModifiedDate: 1<<5 | 1} //nolint:staticcheck // 1980-01-01, with no extra field.
	header.SetMode(mode)
	member, err := w.archive.CreateHeader(header)
	if w.err = err; err == nil {
		hash := sha256.New()
		size, err := content.WriteTo(io.MultiWriter(member, hash))
		w.list(name, hash.Sum(nil), size)
		w.err = err
	}
}

func (w *wheelWriter) finish(recordName, comment string) error {
	var record bytes.Buffer
	err := csv.NewWriter(&record).WriteAll(append(w.record, []string{recordName, "", ""}))
	w.add(recordName, 0o644, &record)
	return cmp.Or(w.err, err, w.archive.SetComment(comment), w.archive.Close())
}
