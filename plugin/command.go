package plugin

import (
	"path"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/lazy"
)

// A fileUse is a word of a command that may name a file of the plugin.
type fileUse struct {
	path      string // from the plugin's root
	isProgram bool
	isWhole   bool // whether a path of "." means every file, and not just the place where the plugin lies
	certainty certainty
}

// A certainty says how sure it is that a word means a file of the plugin.
type certainty int

const (
	perhaps   certainty = iota // it does if there is such a file
	surely                     // it starts at the plugin's root, so the file has to ship
	byMistake                  // it is looked for in the user's project, even if the plugin has such a file
)

// inTheProject is the working folder of a command that does not start in the plugin.
const inTheProject = ""

var (
	// rootPlaceholder matches a leading ${PLUGIN_ROOT}, under any client's name for it and with or without braces.
	rootPlaceholder = lazy.Regexp(`^\$(?:\{(?:(?:[A-Z]+_)?PLUGIN_ROOT|extensionPath)(?::-[^}]*)?\}|` +
		`(?:[A-Z]+_)?PLUGIN_ROOT\b)`)

	// shellWord matches one word with its quotes, and captures a > or >> before it.
	shellWord = lazy.Regexp(`(>+\s*)?(?:[^\s"';|&<>()\\]|\\.|"[^"]*"|'[^']*')+`)
	unquote   = strings.NewReplacer(`"`, "", `'`, "", `\ `, " ")

	// Gemini CLI has two placeholders for the separator of paths.
	withSlashes = strings.NewReplacer("${/}", "/", "${pathSeparator}", "/")
)

// shellWords splits a command line, without the files that it redirects output to.
func shellWords(line string) (words []string) {
	for _, match := range shellWord().FindAllStringSubmatch(line, -1) {
		isRedirection := match[1] != ""
		if !isRedirection {
			words = append(words, unquote.Replace(match[0]))
		}
	}
	return words
}

// fromRoot gives the path in the plugin of a word that starts with a placeholder for the plugin's root.
func fromRoot(word string) (string, bool) {
	word = withSlashes.Replace(word)
	if !rootPlaceholder().MatchString(word) {
		return "", false
	}
	rest := rootPlaceholder().ReplaceAllString(word, "")
	isWholeSegment := rest == "" || strings.HasPrefix(rest, "/")
	return path.Join(".", rest), isWholeSegment
}

// changeFolder gives the working folder after a change from dir to target.
func changeFolder(dir, target string) string {
	if folder, ok := fromRoot(target); ok {
		return folder
	}
	staysInPlugin := dir != inTheProject && isRelative(target)
	if !staysInPlugin {
		return inTheProject
	}
	return path.Join(dir, target)
}

func isRelative(word string) bool {
	return word != "" && !strings.ContainsAny(word[:1], `/$~%-`)
}

// folderWords come before the folder in which a shell, uv, npm or Bun goes on. Those tools find their code there.
var folderWords = []string{"cd", "--directory", "--project", "--cwd", "--prefix"}

// filesNamed finds the files that a command names. Its program is looked for from programDir, and its
// arguments from dir. Each is a folder of the plugin, or inTheProject.
func filesNamed(words []string, programDir, dir string) (uses []fileUse) {
	for i, word := range words {
		isProgram := i == 0
		switch {
		case isProgram:
			uses = append(uses, fileNamed(word, programDir, true)...)
		case slices.Contains(folderWords, words[i-1]):
			dir = changeFolder(dir, word)
			folder := fileUse{path: dir, isWhole: words[i-1] != "cd"}
			if _, startsAtRoot := fromRoot(word); startsAtRoot && dir != "." {
				folder.certainty = surely
			}
			if dir != inTheProject {
				uses = append(uses, folder)
			}
		default:
			uses = append(uses, fileNamed(word, dir, false)...)
			uses = append(uses, filesWithin(word)...)
		}
	}
	return uses
}

// fileNamed gives the one file that a word may name, or none.
func fileNamed(word, dir string, isProgram bool) []fileUse {
	file, startsAtRoot := fromRoot(word)
	use := fileUse{path: file, isProgram: isProgram, certainty: surely}
	switch {
	case startsAtRoot:
	case !isRelative(word), isProgram && !strings.Contains(word, "/"):
		return nil
	case dir == inTheProject:
		use.path = path.Clean(word)
		use.certainty = byMistake
	case strings.HasPrefix(word, "./"):
		use.path = path.Join(dir, word)
	default:
		use.path = path.Join(dir, word)
		use.certainty = perhaps
	}
	return []fileUse{use}
}

// filesWithin finds the files that are named inside an argument, as in --config=FILE or sh -c 'node FILE'.
func filesWithin(argument string) (uses []fileUse) {
	if !strings.ContainsAny(argument, "= ") {
		return nil
	}
	for _, word := range shellWords(strings.ReplaceAll(argument, "=", " ")) {
		if file, ok := fromRoot(word); ok {
			uses = append(uses, fileUse{path: file, certainty: perhaps})
		}
	}
	return uses
}

// isPattern reports a path that a placeholder, a glob or Go's ./... leaves unknown.
func (u fileUse) isPattern() bool {
	return strings.ContainsAny(u.path, "$*?") || strings.HasSuffix(u.path, "...")
}
