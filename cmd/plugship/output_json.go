package main

import (
	"encoding/json"
	"io"
	"reflect"
	"strings"

	"github.com/plugship/plugship/internal/escape"
)

// printJSON writes one document that is safe to show. A write that fails is left for w to report.
func printJSON[T any](w *checkedWriter, value T, redact func(string) string) error {
	fillLists(reflect.ValueOf(&value))
	document, err := encodeJSON(value)
	if err != nil {
		return err
	}
	_, _ = io.WriteString(w, escape.JSON(redactJSON(document, redact)))
	return nil
}

func encodeJSON(value any) (string, error) {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(value)
	return out.String(), err
}

// redactJSON redacts each string of an encoded document by itself, so that the document stays valid.
func redactJSON(document string, redact func(string) string) string {
	var out strings.Builder
	previous := ""
	for {
		start := strings.IndexByte(document, '"')
		if start < 0 {
			return out.String() + document
		}
		between, literal := document[:start], leadingString(document[start:])
		document = document[start+len(literal):]
		var value string
		// The encoder made the literal, so it decodes.
		_ = json.Unmarshal([]byte(literal), &value)
		if redacted := redactAfter(lead(previous, between), value, redact); redacted != value {
			literal, _ = encodeJSON(redacted)
		}
		out.WriteString(between + strings.TrimSuffix(literal, "\n"))
		previous = value
	}
}

// leadingString gives the string that s starts with, quotes included.
func leadingString(s string) string {
	end := 1
	for s[end] != '"' {
		if s[end] == '\\' {
			end++
		}
		end++
	}
	return s[:end+1]
}

// lead gives the member's name or the flag that stands just before a string, since that may mark it as a secret.
func lead(previous, between string) string {
	switch sign := strings.TrimSpace(between); {
	case sign == ":":
		return previous + ": "
	case sign == "," && strings.HasPrefix(previous, "-"):
		return previous + " "
	}
	return ""
}

func redactAfter(lead, value string, redact func(string) string) string {
	value = redact(value)
	if lead == "" {
		return value
	}
	if redacted, isLeadIntact := strings.CutPrefix(redact(lead+value), lead); isLeadIntact {
		return redacted
	}
	return value
}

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
