package secret

import (
	"slices"
	"strings"
)

// passwordWords are what people build passwords from, so they do not make a phrase.
var passwordWords = []string{"secret", "super", "token", "password", "pass", "key", "value", "api", "test"}

// firstPhrase finds words that a reader could follow in a run with no spaces, such as send-allTheFiles.
// Start and end are equal if there are none.
func firstPhrase(s string) (start, end int) {
	for start < len(s) {
		stretchEnd, words := wordsFrom(s, start)
		if holdsPhrase(words) {
			return start, stretchEnd
		}
		start = max(stretchEnd, start+max(1, len(wordAt(s, start))))
	}
	return 0, 0
}

// wordsFrom gives the words that follow each other from that place, with only a digit or punctuation between two.
func wordsFrom(s string, at int) (end int, words []string) {
	for end = at; at < len(s); {
		word := wordAt(s, at)
		// Random letters are full of short words and of words in capitals, but seldom with punctuation beside them.
		isSetOff := isPunctuationAt(s, at-1) || isPunctuationAt(s, at+len(word))
		needsPunctuation := len(word) < 3 || count(word, isUpper) > 1 && len(word) < 20
		if !isSpeakable(word) || needsPunctuation && !isSetOff {
			break
		}
		if !slices.Contains(passwordWords, strings.ToLower(word)) {
			words = append(words, word)
		}
		at += len(word)
		end = at
		if at < len(s) && isDigit(s[at]) {
			at++
		}
		for isPunctuationAt(s, at) {
			at++
		}
	}
	return end, words
}

func isPunctuationAt(s string, at int) bool { return 0 <= at && at < len(s) && !isIn(s[at], "") }

// holdsPhrase tries each few words by themselves, so that nonsense beside a phrase does not hide it.
func holdsPhrase(words []string) bool {
	const longest = 6
	for first := range words {
		for last := first; last < min(len(words), first+longest); last++ {
			if isPhrase(words[first : last+1]) {
				return true
			}
		}
	}
	return false
}

// isPhrase holds for enough words whose letters are about as common as in a language.
func isPhrase(words []string) bool {
	letters := strings.ToLower(strings.Join(words, ""))
	isLongEnough := len(words) >= 3 && len(letters) >= 12 || len(letters) >= 20
	rare := count(letters, func(c byte) bool { return strings.IndexByte("jkqxz", c) >= 0 })
	return isLongEnough && 4*count(letters, isVowel) >= len(letters) && 8*rare <= len(letters)
}

// wordAt gives the lowercase, Capitalised or UPPERCASE word that starts at that place.
func wordAt(s string, at int) string {
	if !isLetter(s[at]) {
		return ""
	}
	sameCase := isLower
	if isUpper(s[at]) && at+1 < len(s) && isUpper(s[at+1]) {
		sameCase = isUpper
	}
	end := at + 1
	for end < len(s) && sameCase(s[end]) {
		end++
	}
	return s[at:end]
}

func isVowel(c byte) bool { return strings.IndexByte("aeiouyAEIOUY", c) >= 0 }

// isSpeakable holds for letters with both vowels and consonants, and no long run of consonants.
func isSpeakable(word string) bool {
	const mostConsonants = 4
	consonants := 0
	for i := range len(word) {
		consonants++
		if isVowel(word[i]) {
			consonants = 0
		}
		if consonants > mostConsonants {
			return false
		}
	}
	vowels := count(word, isVowel)
	return vowels > 0 && (vowels < len(word) || len(word) <= 3)
}
