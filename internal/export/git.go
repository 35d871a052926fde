package export

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// Git goes by the last line that matches, in the deepest file that has one.
// So only a line at the end of a plugin's own file can overrule that file.

// keepBytes gives lines of attributes for the files that the patterns match.
func keepBytes(patterns ...string) string {
	var lines strings.Builder
	lines.WriteString("# Added by plugship export: git must store these files as they are.\n")
	for _, pattern := range patterns {
		lines.WriteString(pattern + " -text -filter -ident -working-tree-encoding\n")
	}
	return lines.String()
}

// patternsUnder names each file below a folder, so that one which the user adds there keeps the user's filters.
func patternsUnder(dir string, files map[string]file) (patterns []string) {
	// A line of attributes has no escape for a space, so a wildcard stands for that one character.
	literal := strings.NewReplacer(`[`, `\[`, ` `, `?`)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if below, isBelow := strings.CutPrefix(name, dir+"/"); isBelow || dir == "." {
			patterns = append(patterns, "/"+literal.Replace(below))
		}
	}
	return patterns
}

// overruleGit adds to a plugin's own .gitignore and .gitattributes, and gives their paths.
func overruleGit(files map[string]file) (rewritten []string, _ error) {
	for name, f := range files {
		var added string
		switch strings.ToLower(path.Base(name)) {
		case ".gitignore":
			added = keepFiles(path.Dir(name), files)
		case ".gitattributes":
			added = keepBytes(patternsUnder(path.Dir(name), files)...)
		default:
			continue
		}
		own, err := f.content()
		if err != nil {
			return nil, err
		}
		files[name] = generated([]byte(string(own) + "\n" + added))
		rewritten = append(rewritten, name)
	}
	return rewritten, nil
}

// keepFiles gives the lines with which a .gitignore in dir keeps the files below it.
// It names each, so that what appears there later, such as a .env, is ignored as before.
func keepFiles(dir string, files map[string]file) string {
	literal := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, ` `, `\ `)
	lines := map[string]bool{"!/.gitignore\n": true}
	for name := range files {
		below, isBelow := strings.CutPrefix(name, dir+"/")
		if !isBelow && dir != "." {
			continue
		}
		for ; below != "."; below = path.Dir(below) {
			lines["!/"+literal.Replace(below)+"\n"] = true
		}
	}
	return "# Added by plugship export: git must not ignore these files.\n" +
		strings.Join(slices.Sorted(maps.Keys(lines)), "")
}
