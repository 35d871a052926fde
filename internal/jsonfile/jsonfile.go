// Package jsonfile keeps plugship's own small records, each with its format's
// version, and merges settings into the JSON files of other programs.
package jsonfile

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/plugship/plugship/internal/atomicfile"
)

const version = 1

// An envelope is a record as it is on disk.
type envelope[T any] struct {
	Version int `json:"version"`
	Value   T   `json:"value"`
}

// ErrDamaged marks a record that does not parse.
var ErrDamaged = errors.New("is damaged")

// Read gives the record at path.
func Read[T any](path string) (T, error) {
	var e envelope[T]
	data, err := os.ReadFile(path)
	if err != nil {
		return e.Value, err
	}
	err = json.Unmarshal(data, &e)
	// The version is checked before the error, because a later format may not decode as T.
	if e.Version > version {
		return e.Value, fmt.Errorf("%s has format version %d, and this plugship reads %d; upgrade plugship",
			path, e.Version, version)
	}
	if err != nil || e.Version != version {
		return e.Value, fmt.Errorf("%s %w", path, ErrDamaged)
	}
	return e.Value, nil
}

// Write replaces the record at path.
func Write[T any](path string, value T, opts atomicfile.Options) error {
	data, err := json.Marshal(envelope[T]{Version: version, Value: value})
	if err != nil {
		return err
	}
	return atomicfile.WriteFile(path, append(data, '\n'), opts)
}

// Key turns any text into a file name.
func Key(s string) string {
	sum := sha256.Sum256([]byte(s))
	return fmt.Sprintf("%x", sum[:16])
}

// Indented gives the content of a file for another program.
// It takes only plain structs and parsed JSON, which cannot fail.
func Indented[T any](value T) []byte {
	data, _ := json.MarshalIndent(value, "", "  ")
	return append(data, '\n')
}
