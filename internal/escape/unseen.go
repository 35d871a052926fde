package escape

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	nonJoiner     = '\u200c'
	joiner        = '\u200d'
	textSelector  = '\ufe0e'
	emojiSelector = '\ufe0f'
	keycap        = '\u20e3'
	blackFlag     = '\U0001f3f4'
)

// Unseen gives the place and the bytes of each character in s that a reader would not see: controls other
// than those in keep, format characters, fillers, and bytes that are not UTF-8. A single joiner or
// selector is left out where it shapes an emoji or a letter, since there its effect can be seen.
func Unseen(s, keep string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		var previous rune // 0 after an unseen character, so that no run of them is excused
		for at := 0; at < len(s); {
			if c := s[at]; ' ' <= c && c <= '~' {
				previous = rune(c)
				at++
				continue
			}
			r, size := utf8.DecodeRuneInString(s[at:])
			rest := s[at+size:]
			if r == blackFlag {
				size += flagTags(rest)
			}
			isMalformed := r == utf8.RuneError && size == 1
			next, _ := utf8.DecodeRuneInString(rest)
			isHidden := !strings.ContainsRune(keep, r) && isInvisible(r) && !shapes(previous, r, next)
			isUnseen := isMalformed || isHidden
			previous = r
			if isUnseen {
				previous = 0
				if !yield(at, s[at:at+size]) {
					return
				}
			}
			at += size
		}
	}
}

func isInvisible(r rune) bool {
	// Arabic's number signs are format characters, but they are drawn.
	if unicode.Is(unicode.Prepended_Concatenation_Mark, r) {
		return false
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp,
		unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// shapes reports whether the invisible r changes how its neighbours are drawn.
func shapes(previous, r, next rune) bool {
	switch {
	case r == emojiSelector || r == textSelector:
		return isEmoji(previous) || next == keycap && strings.ContainsRune("#*0123456789", previous)
	case r == joiner && (isEmoji(previous) || previous == emojiSelector):
		return isEmoji(next)
	case r == joiner || r == nonJoiner:
		return isJoiningLetter(previous)
	case unicode.Is(unicode.Mongolian, r):
		return unicode.Is(unicode.Mongolian, previous) && unicode.IsLetter(previous)
	}
	// Japanese names choose among the forms of a character with the first few selectors.
	isIdeographic := '\U000e0100' <= r && r <= '\U000e010f'
	isStandardised := '\ufe00' <= r && r <= '\ufe02'
	return (isIdeographic || isStandardised) && unicode.Is(unicode.Han, previous)
}

// isEmoji is generous, since Go has no table of emoji: any symbol outside ASCII counts.
func isEmoji(r rune) bool {
	isSymbol := r > unicode.MaxASCII && r != utf8.RuneError && unicode.In(r, unicode.So, unicode.Sk, unicode.Sm)
	isPictograph := '\U0001f000' <= r && r <= '\U0001faff'
	return isSymbol || isPictograph || strings.ContainsRune("‼⁉ℹ〰〽", r)
}

// isJoiningLetter holds for the letters and marks of the scripts whose spelling needs joiners.
func isJoiningLetter(r rune) bool {
	// The blocks from Devanagari to Sinhala lie side by side.
	isIndic := '\u0900' <= r && r <= '\u0dff'
	isOther := unicode.In(r, unicode.Arabic, unicode.Syriac, unicode.Nko, unicode.Myanmar, unicode.Khmer)
	isArabicVowel := '\u064b' <= r && r <= '\u065f'
	return (isIndic || isOther || isArabicVowel) && !isInvisible(r)
}

// flagTags gives the length of the tag characters at the start of s, if they spell the flag of
// England, Scotland or Wales. Any other tags can spell a message.
func flagTags(s string) int {
	const tagBase, cancel = '\U000e0000', "\x7f"
	for _, region := range []string{"gbeng", "gbsct", "gbwls"} {
		tags := strings.Map(func(r rune) rune { return tagBase + r }, region+cancel)
		if strings.HasPrefix(s, tags) {
			return len(tags)
		}
	}
	return 0
}
