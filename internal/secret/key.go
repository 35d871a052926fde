package secret

import (
	"bytes"
	"strings"

	"github.com/plugship/plugship/internal/lazy"
)

var (
	// keyStart matches the armor that opens a private key, and the headers after it.
	keyStart = lazy.Regexp(`-----? ?BEGIN [A-Z0-9 ]{0,40}PRIVATE KEY(?: BLOCK)? ?-----?` +
		`(?:(?:\s|\\+[rn])+[\w-]+: [^\n\\]*)*`)

	// puttyKey matches the private part of a key in PuTTY's format.
	puttyKey = lazy.Regexp(`^Private-Lines: \d+\s+[A-Za-z0-9+/]{40}`)

	// keyLine captures a line of base64. It may be in a patch, in a string or in a list of words.
	keyLine = lazy.Regexp(`(?:\n[+-]?|[\s"']|\\[rn])([A-Za-z0-9+/]+=*)`)
)

// startsKey reports whether the text starts with a private key's armor, and has a body after it.
// A document that only shows the armor, or the first line of a key, has too little of one.
func startsKey(text []byte) bool {
	armor := keyStart().FindIndex(text)
	if armor == nil {
		return false
	}
	// A key in source code is broken by quotes, plus signs and escaped line ends, and one in a comment by its signs.
	unescape := strings.NewReplacer(`\\n`, " ", `\n`, " ", `\\r`, " ", `\r`, " ", `\/`, "/")
	rest := unescape.Replace(string(text[armor[1]:]))
	isSeparator := func(r rune) bool { return strings.ContainsRune(" \t\r\n\"'`,#>*\\;", r) }
	const shortestKey, surelyKey, shortestLine = 60, 600, 16
	size, shortLines := 0, 0
	for line := range strings.FieldsFuncSeq(rest, isSeparator) {
		if line == "+" || line == "//" {
			continue
		}
		end := runEnd(line, 0, "+/=")
		if end < shortestLine {
			shortLines++
		}
		size += end
		switch {
		case strings.Contains(strings.ToLower(line), "xxxxxxxx") || shortLines > 3:
			return false
		case end < len(line):
			return size >= shortestKey && strings.HasPrefix(line[end:], "----")
		case size >= surelyKey:
			return true
		}
	}
	return false
}

// isBinaryKey holds for the start of a private key in DER, as PKCS #1, PKCS #8 or SEC 1.
func isBinaryKey(head []byte) bool {
	if len(head) < 48 || head[0] != 0x30 || head[1] > 0x82 {
		return false
	}
	lengthBytes := max(0, int(head[1])-0x80)
	fields := head[2+lengthBytes:]
	isPKCS1 := bytes.HasPrefix(fields, []byte{2, 1, 0, 2}) && fields[4] > 0x80
	isPKCS8 := bytes.HasPrefix(fields, []byte{2, 1, 0, 0x30}) && fields[5] == 6
	isSEC1 := bytes.HasPrefix(fields, []byte{2, 1, 1, 4}) && fields[4] >= 32
	return isPKCS1 || isPKCS8 || isSEC1
}

// keySpans gives the lines of base64 between the armor of each private key. Whatever else is there stays.
func keySpans(s string) (spans []span) {
	if !strings.Contains(s, keyAnchor) {
		return nil
	}
	armors := keyStart().FindAllStringIndex(s, -1)
	for i, armor := range armors {
		start, end := armor[1], len(s)
		if i+1 < len(armors) {
			end = armors[i+1][0]
		}
		body, _, _ := strings.Cut(s[start:end], "---END ")
		for _, match := range keyLine().FindAllStringSubmatchIndex(body, -1) {
			line, rest := body[match[2]:match[3]], body[match[3]:]
			isWhole := rest == "" || rest == "--" || strings.IndexByte(" \t\r\n\"'\\", rest[0]) >= 0
			// Only the last line is short, and then it is padded more often than not.
			isLast := strings.HasSuffix(line, "=") && len(line)%4 == 0
			hasKeysLength := len(line) >= 20 || isLast
			if isWhole && hasKeysLength && hasBothCases(line) {
				spans = append(spans, span{start + match[2], start + match[3]})
			}
		}
	}
	return spans
}
