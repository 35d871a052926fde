package plugin

import (
	"path"
	"slices"
	"strings"
)

func (s *survey) isFile(name string) bool {
	_, found := slices.BinarySearch(s.files, name)
	return found
}

// exists also holds for a link that leaves the plugin, which a client may follow although plugship does not.
func (s *survey) exists(name string) bool {
	return len(s.under(name)) > 0 || s.plugin.isPresent(name)
}

// under gives the file of that name, or the files below the folder of that name.
func (s *survey) under(name string) []string {
	if name == "." {
		return s.files
	}
	if s.isFile(name) {
		return []string{name}
	}
	// "0" is the character after "/", so these two bound all that starts with the folder's name and a slash.
	start, _ := slices.BinarySearch(s.files, name+"/")
	end, _ := slices.BinarySearch(s.files, name+"0")
	return s.files[start:end]
}

// named gives each file at a place that has one of the extensions, with its path from the place less the extension.
// A file that is named outright counts whatever its extension.
func (s *survey) named(place string, extensions ...string) (found []Component) {
	for _, file := range s.under(place) {
		name := strings.TrimPrefix(file, place+"/")
		if file == place {
			name = path.Base(file)
		}
		hasExtension := func(extension string) bool { return hasSuffixFold(name, extension) }
		at := slices.IndexFunc(extensions, hasExtension)
		if at >= 0 {
			name = name[:len(name)-len(extensions[at])]
		}
		if at >= 0 || file == place {
			found = append(found, Component{Name: name, File: file})
		}
	}
	return found
}

func hasSuffixFold(s, suffix string) bool {
	return len(s) >= len(suffix) && strings.EqualFold(s[len(s)-len(suffix):], suffix)
}

// spellings gives the paths that exist and that name means on a disk that ignores letter case, as macOS and Windows do.
func (s *survey) spellings(name string) []string {
	found := []string{"."}
	for segment := range strings.SplitSeq(name, "/") {
		var below []string
		for _, dir := range found {
			below = append(below, s.childrenOf(dir)[strings.ToLower(segment)]...)
		}
		found = below
	}
	if !slices.Contains(found, name) && s.exists(name) {
		found = append(found, name)
	}
	return found
}

// filesSpelt gives those spellings of name that are files.
func (s *survey) filesSpelt(name string) []string {
	return slices.DeleteFunc(s.spellings(name), func(found string) bool { return !s.isFile(found) })
}

// childrenOf gives the paths directly in a folder, by their lowercase names.
func (s *survey) childrenOf(dir string) map[string][]string {
	if children, isKnown := s.children[dir]; isKnown {
		return children
	}
	children := map[string][]string{}
	for rest := s.under(dir); len(rest) > 0 && rest[0] != dir; {
		name, _, _ := strings.Cut(strings.TrimPrefix(rest[0], dir+"/"), "/")
		child := path.Join(dir, name)
		children[strings.ToLower(name)] = append(children[strings.ToLower(name)], child)
		rest = rest[len(s.under(child)):]
	}
	s.children[dir] = children
	return children
}
