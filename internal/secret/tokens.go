package secret

import (
	"bytes"
	"encoding/binary"
	"iter"
	"strings"
	"sync"
)

// A format is the form that one service gives to its tokens: a prefix, and then a body of random characters.
type format struct {
	what        string
	prefixes    string // separated by spaces; each has at least three bytes
	punctuation string // what the body may hold beside letters and digits
	least, most int    // the length of the body; most is 0 if it has no bound
	common      bool   // whether the prefix also turns up inside words or base64, so that it must start a word
}

// formats is the one table that both the search and the redactor use. The first row that fits names the token.
var formats = []format{
	{"a GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", "", 30, 0, false},
	{"a GitHub token", "github_pat_", "_", 30, 0, false},
	{"a GitLab token", "glpat- gldt- glrt- glptt- gloas- glcbt- glagent-", "_-", 20, 0, false},
	{"an AWS access key", "AKIA ASIA", "", 16, 16, true},
	{"a Google API key", "AIza", "_-", 35, 35, true},
	{"a Google OAuth secret", "GOCSPX-", "_-", 24, 0, false},
	{"a Google access token", "ya29.", "_-", 40, 0, true},
	{"an Anthropic key", "sk-ant-", "_-", 24, 0, false},
	{"an OpenAI key", "sk-proj- sk-svcacct- sk-admin-", "_-", 24, 0, false},
	{"an OpenRouter key", "sk-or-v1-", "", 32, 0, false},
	{"an API key", "sk-", "", 32, 0, true},
	{"a Slack token", "xoxb- xoxp- xoxa- xoxr- xoxs- xoxe- xoxc- xapp-", "-", 24, 0, false},
	{"a Slack webhook", "slack.com/services/ slack.com/workflows/ slack.com/triggers/", "/", 40, 0, false},
	{"a Discord webhook", "discord.com/api/webhooks/", "/_-", 70, 0, false},
	{"a Telegram token", "0:AA 1:AA 2:AA 3:AA 4:AA 5:AA 6:AA 7:AA 8:AA 9:AA", "_-", 32, 33, false},
	{"a Stripe key", "sk_live_ rk_live_", "", 16, 0, false},
	{"a webhook's signing secret", "whsec_", "", 32, 0, false},
	{"an npm token", "npm_", "", 36, 36, false},
	{"a PyPI token", "pypi-AgE", "_-", 50, 0, false},
	{"a RubyGems key", "rubygems_", "", 48, 48, false},
	{"a Hugging Face token", "hf_", "", 34, 40, true},
	{"a Docker token", "dckr_pat_ dckr_oat_", "_-", 24, 0, false},
	{"a SendGrid key", "SG.", "._-", 66, 67, true},
	{"an Azure key", "AccountKey= SharedAccessKey=", "+/=", 43, 0, false},
	{"a Vault token", "hvs. hvb. hvr.", "_-", 24, 0, true},
	{"a Terraform token", ".atlasv1.", "_-", 60, 0, false},
	{"an age key", "AGE-SECRET-KEY-1", "", 58, 0, false},
	{"a DigitalOcean token", "dop_v1_ doo_v1_ dor_v1_", "", 64, 0, false},
	{"a Shopify token", "shpat_ shpca_ shppa_ shpss_", "", 32, 0, false},
	{"a Linear key", "lin_api_", "", 40, 0, false},
	{"a Notion token", "ntn_", "", 40, 0, true},
	{"an Atlassian token", "ATATT3", "_=-", 100, 0, true},
	{"a Databricks token", "dapi", "", 32, 32, true},
	{"a Grafana token", "glsa_", "_", 41, 0, false},
	{"a Sentry token", "sntrys_ sntryu_", "_+/=", 60, 0, false},
	{"a Supabase token", "sbp_ sb_secret_", "_-", 30, 0, true},
	{"a Figma token", "figd_", "_-", 40, 0, false},
	{"a Postman key", "PMAK-", "-", 59, 0, false},
	{"a Groq key", "gsk_", "", 48, 0, true},
	{"an xAI key", "xai-", "", 80, 0, true},
	{"a Perplexity key", "pplx-", "", 48, 0, false},
	{"a Tavily key", "tvly-", "-", 32, 0, true},
	{"a Tailscale key", "tskey-", "-", 30, 0, false},
	{"a 1Password token", "ops_eyJ", "_+/=-", 100, 0, false},
}

// These anchors start no token, but the search looks closer wherever it meets one.
const (
	keyAnchor     = "PRIVATE KEY"
	puttyAnchor   = "Private-Lines: "
	addressAnchor = "://"
)

// An anchor is a literal without which there is no secret.
type anchor struct {
	literal string
	format  *format // nil if it starts no token
}

// An index finds anchors by a hash of their first three bytes. That is one look-up for each byte of
// the text, however many anchors there are, and some fifty times as fast as a regular expression.
type index struct {
	group  [1 << hashBits]uint8 // the place in groups, or 0 if no anchor has that hash
	groups [][]anchor
}

// With this many bits the index fits in the processor's fastest cache.
const hashBits = 14

// hash takes four bytes in little-endian order, and ignores the last.
func hash(bytes uint32) uint32 { return (bytes << 8) * 0x9e3779b1 >> (32 - hashBits) }

var anchorIndex = sync.OnceValue(func() *index {
	x := &index{groups: make([][]anchor, 1)}
	for i := range formats {
		for prefix := range strings.FieldsSeq(formats[i].prefixes) {
			x.add(anchor{prefix, &formats[i]})
		}
	}
	for _, literal := range []string{keyAnchor, puttyAnchor, addressAnchor} {
		x.add(anchor{literal: literal})
	}
	return x
})

func (x *index) add(a anchor) {
	slot := &x.group[hash(binary.LittleEndian.Uint32([]byte(a.literal+" ")))]
	if *slot == 0 {
		*slot = uint8(len(x.groups))
		x.groups = append(x.groups, nil)
	}
	x.groups[*slot] = append(x.groups[*slot], a)
}

// skip gives the first place in data where an anchor may start, or len(data).
func (x *index) skip(data []byte) int {
	rest := data
	// One branch for six places doubles the speed.
	for len(rest) >= 8 {
		w := binary.LittleEndian.Uint64(rest)
		g := &x.group
		if g[hash(uint32(w))]|g[hash(uint32(w>>8))]|g[hash(uint32(w>>16))]|
			g[hash(uint32(w>>24))]|g[hash(uint32(w>>32))]|g[hash(uint32(w>>40))] != 0 {
			break
		}
		rest = rest[6:]
	}
	for ; len(rest) >= 4; rest = rest[1:] {
		if x.group[hash(binary.LittleEndian.Uint32(rest))] != 0 {
			return len(data) - len(rest)
		}
	}
	return len(data)
}

// anchorsIn gives each anchor that starts at or after from, with its place.
func anchorsIn(data []byte, from int) iter.Seq2[int, anchor] {
	return func(yield func(int, anchor) bool) {
		x := anchorIndex()
		for at := from + x.skip(data[from:]); at < len(data); at += 1 + x.skip(data[at+1:]) {
			group := x.group[hash(binary.LittleEndian.Uint32(data[at:]))]
			for _, a := range x.groups[group] {
				if bytes.HasPrefix(data[at:], []byte(a.literal)) && !yield(at, a) {
					return
				}
			}
		}
	}
}

// No token is longer than this, and the bound keeps a text that is full of prefixes from taking quadratic time.
const longestToken = 1024

// body gives what follows the anchor at that place, if the two make a token. Otherwise it is empty.
func (a anchor) body(data []byte, at int) string {
	f := a.format
	if f == nil || f.common && !startsWord(data[:at]) {
		return ""
	}
	rest := data[at+len(a.literal):]
	n := 0
	for n < min(len(rest), longestToken) && isIn(rest[n], f.punctuation) {
		n++
	}
	if n < f.least || f.most > 0 && n > f.most {
		return ""
	}
	return string(rest[:n])
}

// startsWord reports whether a word can start after before, which may end in an escape such as \n or %20.
func startsWord(before []byte) bool {
	n := len(before)
	if n == 0 || !isIn(before[n-1], "_") {
		return true
	}
	return n >= 2 && before[n-2] == '\\' || n >= 3 && before[n-3] == '%'
}
