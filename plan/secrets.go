package plan

import (
	"bytes"
	"io"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/plugship/plugship/internal/secret"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plugin"
)

// findSecrets reports each file that evidently holds a secret, unless it is allowed.
func findSecrets(p *Plan, allowed []string) (plugin.Findings, error) {
	evidence, err := searchFiles(p.Files, allowed, clientReads(p.Plugin))
	var findings plugin.Findings
	for i, found := range evidence {
		if found.What == "" {
			continue
		}
		target := p.Files[i].Target
		const fix = "remove it or list the file in .plugshipignore, or publish it with --allow-secret "
		findings = append(findings, plugin.Finding{
			Level:   plugin.Error,
			Rule:    "secret",
			File:    target,
			Line:    found.Line,
			Message: "holds " + found.What,
			Fix:     fix + text.Word(target),
		})
	}
	return findings, err
}

// clientReads gives a test of whether a client takes a server or a hook from a file. It is safe for concurrent use.
func clientReads(p *plugin.Plugin) func(File) bool {
	activities := sync.OnceValue(func() []plugin.Activity {
		// A plugin whose activities cannot be listed has a fatal finding of its own.
		list, _ := p.Activities()
		return list
	})
	return func(f File) bool {
		isFromFile := func(a plugin.Activity) bool { return a.File == f.Target }
		hasKnownName := slices.Contains(clientFiles, strings.ToLower(path.Base(f.Target)))
		return hasKnownName || slices.ContainsFunc(activities(), isFromFile)
	}
}

// searchFiles gives the first secret of each file, in the order of the files.
//
// The workers draw the files' numbers from one counter, so no two write the same element and no
// lock is needed. The result is read only after all of them have ended.
func searchFiles(files []File, allowed []string, isRead func(File) bool) ([]secret.Finding, error) {
	evidence := make([]secret.Finding, len(files))
	var drawn atomic.Int64
	var workers errgroup.Group
	for range min(runtime.GOMAXPROCS(0), len(files)) {
		workers.Go(func() (err error) {
			search := fileSearch{isRead: isRead}
			for err == nil {
				i := int(drawn.Add(1)) - 1
				if i >= len(files) {
					break
				}
				if !slices.ContainsFunc(allowed, files[i].isNamed) {
					evidence[i], err = search.run(files[i])
				}
			}
			return err
		})
	}
	err := workers.Wait()
	return evidence, err
}

// isNamed reports whether name is the file's path from the plugin's root, or from the working folder.
func (f File) isNamed(name string) bool {
	onDisk, _ := filepath.Abs(name)
	return f.Target == path.Clean(filepath.ToSlash(name)) || f.Source == onDisk
}

// A fileSearch searches one file after another, and reuses its buffers to save allocations for each.
type fileSearch struct {
	isRead func(File) bool
	stream secret.Searcher
	start  documentStart
}

// run searches all of a file for secrets that show by their form, and the start of a script,
// a document or a file of settings for those that show by their place.
func (s *fileSearch) run(f File) (secret.Finding, error) {
	s.stream.Reset()
	s.start = s.start[:0]
	// A link ships its target's content, so both names count.
	kind := max(kindOf(f.Target), kindOf(filepath.Base(f.Source)))
	isTooLongForALogin := kind == plainFile && f.Size > longestLogin
	if isTooLongForALogin || isVendored(f.Target) && kind < credentialFile {
		kind = otherFile
	}
	var w io.Writer = &s.stream
	if kind != otherFile {
		s.start = slices.Grow(s.start, int(min(f.Size, text.MaxDocument)))
		w = io.MultiWriter(&s.stream, &s.start)
	}
	if _, err := f.WriteTo(w); err != nil {
		return secret.Finding{}, err
	}
	if found := s.stream.Finish(); found.What != "" || kind == otherFile {
		return found, nil
	}
	content := []byte(s.start)
	// Decoding copies the content, so it is done only if the first byte may start a byte-order mark.
	if len(content) > 0 && content[0] >= 0xef {
		content, _ = text.Read(bytes.NewReader(content), f.Target)
	}
	return credentialIn(kind, content, func() bool { return s.isRead(f) }), nil
}

// A documentStart keeps as much of what is written to it as a document may have.
type documentStart []byte

func (d *documentStart) Write(p []byte) (int, error) {
	room := text.MaxDocument - len(*d)
	*d = append(*d, p[:min(len(p), room)]...)
	return len(p), nil
}
