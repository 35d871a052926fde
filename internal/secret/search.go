package secret

import (
	"bytes"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Finding says what kind of secret a file holds, and where. It never quotes the secret.
type Finding struct {
	What string // such as "a GitHub token"; empty if there is none
	Line int
}

// An anchor is judged by this many bytes around it, and by no others. That is why the
// finding does not depend on how the content is cut into writes.
const (
	behind = 64
	ahead  = 2048
)

// A Searcher finds the first secret in what is written to it, with memory that does not grow with
// the content. It knows secrets that show by their own form, in any file. The zero value is ready.
type Searcher struct {
	raw     window
	head    []byte         // the first bytes, which tell the encoding
	decoder io.WriteCloser // feeds decoded, if the content starts with the mark of UTF-16
	decoded window
}

// Reset readies the searcher for another file, and keeps its buffers.
func (s *Searcher) Reset() {
	*s = Searcher{raw: window{data: s.raw.data[:0]}, head: s.head[:0]}
}

// Write never fails.
func (s *Searcher) Write(p []byte) (int, error) {
	// The bytes are searched as they are too, since a binary file may start like UTF-16 by chance.
	_, _ = s.raw.Write(p)
	seen := len(s.head)
	s.head = append(s.head, p[:min(len(p), behind-seen)]...)
	if s.decoder == nil && isUTF16(s.head) {
		s.decoder = transform.NewWriter(&s.decoded, unicode.BOMOverride(transform.Nop))
		_, _ = s.decoder.Write(s.head[:seen])
	}
	if s.decoder != nil {
		_, _ = s.decoder.Write(p)
	}
	return len(p), nil
}

// isUTF16 reports whether content starts with a byte-order mark of UTF-16.
func isUTF16(content []byte) bool {
	return bytes.HasPrefix(content, []byte{0xff, 0xfe}) || bytes.HasPrefix(content, []byte{0xfe, 0xff})
}

// Finish ends the content, and gives its first secret.
func (s *Searcher) Finish() Finding {
	if isBinaryKey(s.head) {
		return Finding{What: privateKey, Line: 1}
	}
	if s.decoder != nil {
		_ = s.decoder.Close()
		s.decoded.search(len(s.decoded.data))
		if s.decoded.found.What != "" {
			return s.decoded.found
		}
	}
	s.raw.search(len(s.raw.data))
	return s.raw.found
}

// A window holds the part of a stream that is still to be searched, and what lies just behind that.
type window struct {
	data  []byte
	next  int // the first place in data that has not been searched
	lines int // the line feeds before data
	found Finding
}

func (w *window) Write(p []byte) (int, error) {
	const size = 64 << 10
	for rest := p; len(rest) > 0 && w.found.What == ""; {
		n := min(len(rest), size-len(w.data))
		w.data = append(w.data, rest[:n]...)
		rest = rest[n:]
		if len(w.data) == size {
			w.search(size - ahead)
			w.drop(size - ahead - behind)
		}
	}
	return len(p), nil
}

func (w *window) drop(n int) {
	w.lines += bytes.Count(w.data[:n], []byte("\n"))
	w.data = append(w.data[:0], w.data[n:]...)
	w.next -= n
}

// search judges each anchor that starts before end.
func (w *window) search(end int) {
	from := w.next
	w.next = end
	if w.found.What != "" {
		return
	}
	for at, a := range anchorsIn(w.data[:min(len(w.data), end+behind)], from) {
		if at >= end {
			return
		}
		start := max(0, at-behind)
		around := w.data[start:min(len(w.data), at+ahead)]
		if what := a.judge(around, at-start); what != "" {
			w.found = Finding{What: what, Line: 1 + w.lines + bytes.Count(w.data[:at], []byte("\n"))}
			return
		}
	}
}

const privateKey = "a private key"

// judge says what secret the anchor at that place belongs to, or is empty.
func (a anchor) judge(data []byte, at int) string {
	switch a.literal {
	case keyAnchor:
		begin := bytes.LastIndex(data[:at], []byte("BEGIN "))
		if begin >= 0 && startsKey(data[max(0, begin-len("-----")):]) {
			return privateKey
		}
	case puttyAnchor:
		if puttyKey().Match(data[at:]) {
			return privateKey
		}
	case addressAnchor:
		if addressHoldsSecret(data[at:]) {
			return "a credential in a URL"
		}
	default:
		body := a.body(data, at)
		if body != "" && !isMadeUp(body) && !isInBase64(a, data[:at]) && !isInStringTable(body, data[:at]) {
			return a.format.what
		}
	}
	return ""
}

// isInBase64 holds for a prefix of letters alone that follows a sign of base64, as happens in any large image.
func isInBase64(a anchor, before []byte) bool {
	const run = 40
	isLetters := count(a.literal, isLetter) == len(a.literal)
	return isLetters && len(before) >= run && runEnd(string(before[len(before)-run:]), 0, "+/_-") == run
}

// isInStringTable holds for a prefix among the strings of a compiled program, which follow each other with no gap.
func isInStringTable(body string, before []byte) bool { return !startsWord(before) && !isJumbled(body) }

// addressHoldsSecret looks at a URL from its :// on. Manuals are full of URLs with invented
// passwords, so only a value that looks random counts.
func addressHoldsSecret(text []byte) bool {
	end := len(addressAnchor)
	const punctuation = "-._~:/?#@!$&*+;=%(^"
	for end < len(text) && isIn(text[end], punctuation) && !bytes.HasPrefix(text[end:], []byte(addressAnchor)) {
		end++
	}
	if !bytes.ContainsAny(text[:end], "@=") {
		return false
	}
	address := string(text[:end])
	for _, v := range append(namedValues(address), userInfos(address, false)...) {
		// A signature, or a parameter that is only called key, is in many links that are meant to be shared.
		isShared := v.Place == Query && !IsName(v.Name)
		if !isShared && !v.IsHarmless(address) && LooksRandom(address[v.Start:v.End]) {
			return true
		}
	}
	return false
}

// IsHarmless holds for the password of a server on the user's own machine, and for the key in an address
// of Sentry's, which is made to be shipped. S is the text that v was found in.
func (v Value) IsHarmless(s string) bool {
	host := strings.ToLower(s[v.End:runEnd(s, v.End, "@.-")])
	isSentryKey := v.Place == UserInfo && v.Name == "" && strings.Contains(host, "sentry")
	return host == "@localhost" || host == "@127.0.0.1" || isSentryKey
}
