package main

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/plugship/plugship/internal/lazy"
)

// byteSize is a flag such as 500MB or 8GiB.
type byteSize int64

var sizeForm = lazy.Regexp(`(?i)^\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?))?b?\s*$`)

func (s *byteSize) Set(value string) error {
	parts := sizeForm().FindStringSubmatch(value)
	if parts == nil {
		return errors.New("write a size such as 500MB or 8GiB")
	}
	size, _ := strconv.ParseFloat(parts[1], 64)
	prefix := strings.ToLower(parts[2])
	isBinary := parts[3] != ""
	if prefix != "" {
		base := 1000.0
		if isBinary {
			base = 1024
		}
		exponent := 1 + strings.Index("kmgt", prefix)
		size *= math.Pow(base, float64(exponent))
	}
	if size < 1 || size > 1<<50 {
		return errors.New("it must be between 1 byte and 1 PiB")
	}
	*s = byteSize(size)
	return nil
}

func (s *byteSize) String() string { return strconv.FormatInt(int64(*s), 10) }

func (*byteSize) Type() string { return "size" }
