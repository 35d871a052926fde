package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/plugship/plugship/internal/lazy"
)

// printJSON writes one document that is safe to show at a terminal. A write that fails is left for w to report.
func printJSON[T any](w *checkedWriter, value T) error {
	fillLists(reflect.ValueOf(&value))
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	escaped := rawControl().ReplaceAllFunc(out.Bytes(), func(control []byte) []byte {
		return fmt.Appendf(nil, `\u%04x`, bytes.Runes(control)[0])
	})
	_, _ = w.Write(escaped)
	return nil
}

// rawControl is what JSON leaves unescaped and a terminal still obeys.
var rawControl = lazy.Regexp(`[\x{7f}-\x{9f}\x{61c}\x{200e}\x{200f}\x{202a}-\x{202e}\x{2066}-\x{2069}]`)

// fillLists makes every nil slice empty, since lists are [] and never null.
func fillLists(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		fillLists(v.Elem())
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && field.Tag.Get("json") != "-" {
				fillLists(value)
			}
		}
	case reflect.Slice:
		if v.IsNil() {
			v.Set(reflect.MakeSlice(v.Type(), 0, 0))
		}
		for i := range v.Len() {
			fillLists(v.Index(i))
		}
	}
}
