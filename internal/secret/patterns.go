package secret

import (
	"iter"
	"regexp"
	"strings"

	"github.com/plugship/plugship/internal/lazy"
)

// A pattern finds a credential that neither a name just before it nor a prefix of its own gives away.
// Its expression captures the value last. If it captures a name before that, the name must be a secret's.
type pattern struct {
	what       string
	marker     string // a plain search for it spares most texts the expression
	expression func() *regexp.Regexp
	accepts    func(value string) bool
}

// passwordRun captures characters that make up passwords, and that start no command in a shell.
const passwordRun = `([\w+/=.~%!@#^*-]+)`

// patterns serve both the search and the redactor.
var patterns = []pattern{
	{"curl's login", "curl ", lazy.Regexp(
		`curl (?:[^\n|;]{0,200}? )?(?:-u ?|--user[ =])\\?["']?[\w.@-]*:` + passwordRun), isRandomRun},
	{"mysql's login", "mysql", lazy.Regexp(`mysql\w* (?:[^\n|;]{0,200}? )?-p\\?["']?` + passwordRun), isRandomRun},
	{"a signed JWT", ".eyJ", lazy.Regexp(`eyJ[\w-]{10,}\.(eyJ[\w-]{10,}\.[\w-]{40,})`), isRealJWT},
	{"an Azure signature", "sig=", lazy.Regexp(`sv=20\d\d-?[^\s"']{0,400}?sig=([\w%+/]{40,}=?)`), LooksRandom},
	{"an API key", "sk-", lazy.Regexp(`sk-([\w-]{20,})`), LooksRandom},
	{"a server's URL", "://mcp.", lazy.Regexp(`://mcp\.[\w.:-]+(?:/[\w.~-]{0,23})*/([\w=-]{24,})`), LooksRandom},
	{"a server's URL", "/mcp", serverPath, LooksRandom},
	{"a server's URL", "/sse", serverPath, LooksRandom},
	{"a variable", "value:", lazy.Regexp(
		`name: *["']?(\w+)["']?\r?\n[-+ \t]*value: *["']?` + passwordRun), isRandomRun},
	{"a block of text", ": >", blockValue, isRandomRun},
	{"a block of text", ": |", blockValue, isRandomRun},
}

var (
	serverPath = lazy.Regexp(`://[\w.:-]+(?:/[\w.~-]+)*?/([\w=-]{24,})/(?:mcp|sse)/?(?:[^\w/.-]|$)`)
	blockValue = lazy.Regexp(`(?m)([\w-]+): [>|][-+]?\r?\n[-+]?[ \t]+` + passwordRun + `\r?$`)
)

// loginPatterns are the lines of tools' credential files, as a patch shows them. The search knows those
// files by name or by shape. The redactor goes by the line alone, so no name of a file can hide anything.
var loginPatterns = []pattern{
	{"", ":", lazy.Regexp(`(?m)^[-+ ]?[\w.*-]+:(?:\d+|\*):[\w.*-]+:[\w.@*-]+:([\w+/=.~%!@#^*$-]+)\r?$`), isPassword},
	{"", "password", lazy.Regexp(`(?m)(?:^[-+]?|(?:machine|login) \S+)[ \t]*password[ \t]+` + passwordRun), isPassword},
	{"", `"auth"`, lazy.Regexp(`"auth"\s*:\s*"([\w+/=]+)"`), isPassword},
	{"", `"d"`, lazy.Regexp(`"d"\s*:\s*"([\w-]+)"`), LooksRandom},
	{"", `"dp"`, lazy.Regexp(`"(?:p|q|dp|dq|qi)"\s*:\s*"([\w-]+)"`), LooksRandom},
	{"", "client-key-data", lazy.Regexp(`client-key-data"?: *"?([\w+/=]+)`), isPassword},
}

func isPassword(value string) bool  { return isPlain("password", value) }
func isRandomRun(value string) bool { return isPassword(value) && LooksRandom(value) }

// isRealJWT holds for a payload and its signature, unless the subject is the 1234567890 that manuals copy from jwt.io.
func isRealJWT(value string) bool {
	_, signature, _ := strings.Cut(value, ".")
	return LooksRandom(signature) && !strings.HasPrefix(value, "eyJzdWIiOiIxMjM0NTY3ODkw")
}

func patternValues(s string, table []pattern) (values []Value) {
	for _, p := range table {
		for from, lines := range linesAround(s, p.marker) {
			for _, match := range p.expression().FindAllStringSubmatchIndex(lines, -1) {
				start, end := match[len(match)-2], match[len(match)-1]
				isNamed := len(match) == 4 || IsName(lines[match[2]:match[3]])
				// The sk- of an API key is also the end of words such as task-.
				before := lines[max(0, match[0]-len("%20")):match[0]]
				isInWord := isLetter(lines[match[0]]) && !startsWord([]byte(before))
				// A permanent link to a folder of a repository has a commit in its path.
				isCommit := hasSuffix(lines[:start], "/tree/", "/blob/", "/raw/", "/commit/")
				if isNamed && !isInWord && !isCommit && p.accepts(lines[start:end]) {
					values = append(values, Value{Place: Pattern, Name: p.what, Start: from + start, End: from + end})
				}
			}
		}
	}
	return values
}

// linesAround gives each line that holds the marker, with the line before and the line after, and their place.
// An expression reads only these, which makes a long document many times as fast.
func linesAround(s, marker string) iter.Seq2[int, string] {
	lineStart := func(at int) int { return strings.LastIndexByte(s[:max(0, at)], '\n') + 1 }
	lineEnd := func(at int) int {
		line, _, _ := strings.Cut(s[at:], "\n")
		return min(len(s), at+len(line)+1)
	}
	return func(yield func(int, string) bool) {
		for at := 0; ; {
			offset := strings.Index(s[at:], marker)
			if offset < 0 {
				return
			}
			from := lineStart(lineStart(at+offset) - 1)
			at = lineEnd(at + offset)
			if !yield(from, s[from:lineEnd(at)]) {
				return
			}
		}
	}
}
