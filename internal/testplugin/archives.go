package testplugin

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
)

// An Entry is one member of a tar. A Size other than zero is written as given, even if Content has another length.
type Entry struct {
	tar.Header
	Content string
}

// Entries makes files of alternating paths and contents.
func Entries(pairs ...string) (entries []Entry) {
	for i := 0; i < len(pairs); i += 2 {
		header := tar.Header{Typeflag: tar.TypeReg, Name: pairs[i], Mode: 0o644}
		entries = append(entries, Entry{Header: header, Content: pairs[i+1]})
	}
	return entries
}

// Tar writes the entries as they are, however wrong.
func Tar(entries ...Entry) []byte {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, e := range entries {
		if e.Size == 0 {
			e.Size = int64(len(e.Content))
		}
		if err := archive.WriteHeader(&e.Header); err != nil {
			panic(err)
		}
		// The error is ignored, because a test may state a wrong size on purpose.
		_, _ = archive.Write([]byte(e.Content))
	}
	archive.Close()
	return out.Bytes()
}

// Gzip compresses data.
func Gzip(data []byte) []byte {
	var out bytes.Buffer
	compressor := gzip.NewWriter(&out)
	_, _ = compressor.Write(data)
	compressor.Close()
	return out.Bytes()
}

// Zip makes an archive of alternating paths and contents.
func Zip(pairs ...string) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, e := range Entries(pairs...) {
		member, _ := archive.Create(e.Name)
		_, _ = member.Write([]byte(e.Content))
	}
	_ = archive.SetComment("made for a test")
	archive.Close()
	return out.Bytes()
}
