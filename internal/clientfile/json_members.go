package clientfile

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// appendMember adds a member after all others and their comments. [removeMembers] is its inverse.
func appendMember(object *hujson.Object, inner layout, name string, value hujson.ValueTrimmed) {
	comments, closing := splitGap(object.AfterExtra)
	lead := inner.lineBreak + inner.indent
	if inner.isInline {
		lead = inner.space
	}
	wasBare := len(object.Members) == 0 && isBlank(object.AfterExtra)
	if wasBare && inner.isInline {
		lead = ""
	}
	if wasBare && !inner.isInline {
		closing = []byte(inner.lineBreak + strings.TrimSuffix(inner.indent, inner.step))
	}
	member := hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: slices.Concat(comments, []byte(lead)), Value: hujson.String(name)},
		Value: hujson.Value{BeforeExtra: []byte(inner.space), Value: value},
	}
	if hasTrailingComma(object) {
		member.Value.AfterExtra = hujson.Extra{}
	}
	object.Members = append(object.Members, member)
	object.AfterExtra = closing
}

// removeMembers takes out every member that has one of the names. The comments around it stay.
func removeMembers(object *hujson.Object, names map[string]bool) {
	hadTrailingComma := hasTrailingComma(object)
	var kept []hujson.ObjectMember
	var gap []byte // what the members that were removed just before have left
	followsRemoved := false
	for _, member := range object.Members {
		if followsRemoved {
			member.Name.BeforeExtra = joinGaps(gap, member.Name.BeforeExtra)
		}
		followsRemoved = names[nameOf(member)]
		if followsRemoved {
			gap = gapLeftBy(member)
		} else {
			kept = append(kept, member)
		}
	}
	object.Members = kept
	if !followsRemoved {
		return
	}
	object.AfterExtra = joinClosingGaps(gap, object.AfterExtra)
	if len(kept) == 0 {
		if isBlank(object.AfterExtra) {
			object.AfterExtra = nil
		}
		return
	}
	last := &kept[len(kept)-1].Value
	if hadTrailingComma {
		last.AfterExtra = append(hujson.Extra{}, last.AfterExtra...)
		return
	}
	object.AfterExtra = slices.Concat(last.AfterExtra, object.AfterExtra)
	last.AfterExtra = nil
}

// hasTrailingComma relies on hujson, which marks such a comma by a gap after the last value that is not nil.
func hasTrailingComma(object *hujson.Object) bool {
	count := len(object.Members)
	return count > 0 && object.Members[count-1].Value.AfterExtra != nil
}

// gapLeftBy gives the gap before a member, with the comments from around its colon and before its comma.
func gapLeftBy(member hujson.ObjectMember) []byte {
	gap := member.Name.BeforeExtra
	for _, inner := range []hujson.Extra{member.Name.AfterExtra, member.Value.BeforeExtra, member.Value.AfterExtra} {
		if !isBlank(inner) {
			gap = slices.Concat(gap, inner)
		}
	}
	return gap
}

// joinGaps joins the gaps on both sides of a removed member. A line that it had to itself goes with it.
func joinGaps(before, after []byte) []byte {
	next := bytes.TrimLeft(after, " \t")
	endedLine := bytes.HasPrefix(next, []byte("\n")) || bytes.HasPrefix(next, []byte("\r\n"))
	if endedLine {
		comments, _ := splitGap(before)
		return slices.Concat(comments, after)
	}
	return slices.Concat(before, next)
}

// joinClosingGaps is [joinGaps] before a closing brace, which keeps its own spacing where it can.
func joinClosingGaps(before, after []byte) []byte {
	comments, _ := splitGap(before)
	endsInLineComment := !hujson.Extra(comments).IsValid()
	if endsInLineComment || !isBlank(after) {
		return joinGaps(before, after)
	}
	return slices.Concat(comments, after)
}
