package settings

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/jsonfile"
)

// A shelf is a folder of records in the data folder, which outlives the cache.
type shelf[T any] struct{ data, name string }

func (s shelf[T]) path(key string) string {
	return filepath.Join(s.data, s.name, jsonfile.Key(key)+".json")
}

// get gives the zero value if there is no such record.
func (s shelf[T]) get(key string) (T, error) {
	var none T
	if s.data == "" {
		return none, nil
	}
	value, err := jsonfile.Read[T](s.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		return none, nil
	}
	if err != nil {
		return none, err
	}
	return value, nil
}

func (s shelf[T]) put(key string, value T, opts atomicfile.Options) error {
	if s.data == "" {
		return ErrNoHome
	}
	return jsonfile.Write(s.path(key), value, opts)
}

// all gives the records that can be read, beside the errors of the rest.
func (s shelf[T]) all() ([]T, error) {
	if s.data == "" {
		return nil, nil
	}
	dir := filepath.Join(s.data, s.name)
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var values []T
	errs := []error{err}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		value, err := jsonfile.Read[T](filepath.Join(dir, entry.Name()))
		if err != nil {
			errs = append(errs, err)
			continue
		}
		values = append(values, value)
	}
	return values, errors.Join(errs...)
}
