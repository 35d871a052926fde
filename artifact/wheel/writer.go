package wheel

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/csv"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"github.com/klauspost/compress/flate"

	"github.com/plugship/plugship/internal/fault"
)

const (
	deflateLevel = 6
	// fixedDate is 1980-01-01 in MS-DOS form, the earliest date of a zip. It makes the output reproducible.
	fixedDate = 1<<5 | 1
)

// A wheelWriter writes members, and then the RECORD that lists the hash and size of each.
type wheelWriter struct {
	archive *zip.Writer
	record  [][]string // the rows of the RECORD, which is a CSV file
}

func newWheelWriter(out io.Writer) *wheelWriter {
	archive := zip.NewWriter(out)
	// Members are written one at a time, so they can share a compressor, whose large tables are allocated once.
	compressor, _ := flate.NewWriter(nil, deflateLevel) // Only an invalid level is an error.
	archive.RegisterCompressor(zip.Deflate, func(member io.Writer) (io.WriteCloser, error) {
		compressor.Reset(member)
		return compressor, nil
	})
	return &wheelWriter{archive: archive}
}

// copyMembers copies members as they are, which saves compressing them again.
func (w *wheelWriter) copyMembers(ctx context.Context, members []*zip.File) error {
	for _, m := range members {
		if err := ctx.Err(); err != nil {
			return err
		}
		sum, err := hashMember(m)
		if err != nil {
			return fault.New(fault.Invalid, "member %.300q is damaged: %w", m.Name, err)
		}
		if err := w.archive.Copy(m); err != nil {
			return err
		}
		isFolder := strings.HasSuffix(m.Name, "/")
		if !isFolder {
			w.addToRecord(m.Name, sum, int64(m.UncompressedSize64))
		}
	}
	return nil
}

// hashMember gives the SHA-256 of a member's content. Reading it all also verifies its CRC.
func hashMember(m *zip.File) ([]byte, error) {
	content, err := m.Open()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, content); err != nil {
		return nil, err
	}
	return hash.Sum(nil), nil
}

// addMember compresses content as a new member.
func (w *wheelWriter) addMember(ctx context.Context, name string, mode fs.FileMode, content io.WriterTo) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	header := &zip.FileHeader{
		Name:         name,
		Method:       zip.Deflate,
		ModifiedDate: fixedDate, //nolint:staticcheck // Modified, its successor, would add an extra field.
	}
	header.SetMode(mode)
	member, err := w.archive.CreateHeader(header)
	if err != nil {
		return err
	}
	hash := sha256.New()
	size, err := content.WriteTo(io.MultiWriter(member, hash))
	if err != nil {
		return err
	}
	w.addToRecord(name, hash.Sum(nil), size)
	return nil
}

func (w *wheelWriter) addToRecord(name string, sum []byte, size int64) {
	hash := "sha256=" + base64.RawURLEncoding.EncodeToString(sum)
	w.record = append(w.record, []string{name, hash, strconv.FormatInt(size, 10)})
}

// finish writes the RECORD and ends the archive.
func (w *wheelWriter) finish(ctx context.Context, recordName, comment string) error {
	// The RECORD cannot hold its own hash, so it lists itself without one.
	w.record = append(w.record, []string{recordName, "", ""})
	var record bytes.Buffer
	if err := csv.NewWriter(&record).WriteAll(w.record); err != nil {
		return err
	}
	if err := w.addMember(ctx, recordName, 0o644, &record); err != nil {
		return err
	}
	if err := w.archive.SetComment(comment); err != nil {
		return err
	}
	return w.archive.Close()
}
