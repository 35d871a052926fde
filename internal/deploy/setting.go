package deploy

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// These functions compare and combine the values of settings. A client may add fields of any shape
// to one, so they are decoded with no type.

func decode(value json.RawMessage) (data any) {
	// What is not JSON compares as absent. Both the clients' files and the record have been parsed before.
	_ = json.Unmarshal(value, &data)
	return data
}

func encode[T any](value T) json.RawMessage {
	data, _ := json.Marshal(value) // Only plain structs, maps and strings are given.
	return data
}

func sameValue(a, b json.RawMessage) bool { return reflect.DeepEqual(decode(a), decode(b)) }

// covers reports whether a setting has all that is wanted of it. It may have more.
func covers(observed, wanted json.RawMessage) bool { return holds(decode(observed), decode(wanted)) }

// dateFields are kept up by Claude Code itself.
var dateFields = []string{"installedAt", "lastUpdated"}

func holds(observed, wanted any) bool {
	switch wanted := wanted.(type) {
	case map[string]any:
		members, _ := observed.(map[string]any)
		for key, value := range wanted {
			if !slices.Contains(dateFields, key) && !holds(members[key], value) {
				return false
			}
		}
		return members != nil
	case []any:
		items, _ := observed.([]any)
		return slices.EqualFunc(items, wanted, holds)
	}
	return reflect.DeepEqual(observed, wanted)
}

// hasFields is [covers] for which nothing may be added inside a field, such as a header among the headers.
func hasFields(observed, wanted json.RawMessage) bool {
	var have, want map[string]json.RawMessage
	if json.Unmarshal(observed, &have) != nil || json.Unmarshal(wanted, &want) != nil {
		return false
	}
	for key, value := range want {
		if !sameValue(have[key], value) {
			return false
		}
	}
	return true
}

// withUsersFields gives the wanted value, and the fields of the observed one that plugship did not write.
func withUsersFields(observed, written, wanted json.RawMessage) json.RawMessage {
	var merged, ours, next map[string]json.RawMessage
	if json.Unmarshal(observed, &merged) != nil || merged == nil || json.Unmarshal(wanted, &next) != nil {
		return wanted
	}
	_ = json.Unmarshal(written, &ours)
	maps.DeleteFunc(merged, func(key string, _ json.RawMessage) bool { return ours[key] != nil })
	if len(merged) == 0 {
		return wanted
	}
	maps.Copy(merged, next)
	return encode(merged)
}

// isOff reads each client's way of saying that the user has turned something off.
func isOff(value json.RawMessage) bool {
	var fields struct {
		Enabled   *bool
		Disabled  bool
		Overrides []string // of Gemini CLI and Qwen Code, where the last rule that fits a folder wins
	}
	if json.Unmarshal(value, &fields) != nil {
		return decode(value) == false
	}
	hasRules := len(fields.Overrides) > 0
	endsOff := hasRules && strings.HasPrefix(fields.Overrides[len(fields.Overrides)-1], "!")
	return fields.Disabled || endsOff || (fields.Enabled != nil && !*fields.Enabled)
}
