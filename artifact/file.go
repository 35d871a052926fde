package artifact

import (
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/pooled"
)

// A File is one unpacked file.
type File struct {
	Path       string `json:"path"`
	Size       int64  `json:"size"`
	Executable bool   `json:"executable,omitempty"`
	SHA256     string `json:"sha256"`
	Layer      int    `json:"layer"` // an index into the content's layers
}

// ModTime is the time that the file is given: one between 2000 and 2009 that its
// content chooses. Any later write changes it, and any copy of a tree agrees on it.
func (f File) ModTime() time.Time {
	const startOf2000 = 946684800
	// Seven hex digits count the seconds of about eight and a half years.
	seconds, _ := strconv.ParseInt(fmt.Sprintf("%.7s", f.SHA256), 16, 64)
	// The number is made even, because FAT file systems keep times only to two seconds.
	seconds &^= 1
	return time.Unix(startOf2000+seconds, 0)
}

// HashFile gives a file's SHA-256 in hex, as [File] has it.
func HashFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	digester := digest.SHA256.Digester()
	_, err = pooled.Copy(digester.Hash(), file)
	return digester.Digest().Encoded(), err
}
