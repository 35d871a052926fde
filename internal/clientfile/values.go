package clientfile

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
)

// membersOf gives the members of a JSON object, or nil for anything else. Of a repeated key, the last counts.
func membersOf(value json.RawMessage) members {
	var object members
	if json.Unmarshal(value, &object) != nil {
		return nil
	}
	return object
}

func sameMembers(a, b members) bool { return maps.EqualFunc(a, b, sameValue) }

// sameValue compares two valid values, whatever their spacing, escapes and order of keys. Nil equals only nil.
func sameValue(a, b json.RawMessage) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return bytes.Equal(a, b) || reflect.DeepEqual(decodeValue(a), decodeValue(b))
}

// decodeValue keeps numbers as text, since a float64 would make large ones that differ look the same.
func decodeValue(valid json.RawMessage) any {
	decoder := json.NewDecoder(bytes.NewReader(valid))
	decoder.UseNumber()
	var value any
	_ = decoder.Decode(&value)
	return value
}
