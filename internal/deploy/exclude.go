package deploy

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/settings"
)

// An excludeBlock is the lines of a repository's info/exclude that keep a site's files out of git status.
type excludeBlock struct {
	File  string `json:"file"`
	Label string `json:"label"`
}

// exclude makes the site's block list what the state has in the checkout. It gives nil if that is nothing.
func (s *site) exclude(ctx context.Context, state State, old *excludeBlock) (*excludeBlock, error) {
	var block *excludeBlock
	var patterns []string
	if s.checkout.Top != "" {
		block = &excludeBlock{File: s.checkout.ExcludeFile(), Label: s.excludeLabel()}
		patterns = s.excludePatterns(state)
		if err := block.set(ctx, patterns); err != nil {
			return nil, err
		}
	}
	if old != nil && (block == nil || *old != *block) {
		if err := old.set(ctx, nil); err != nil {
			return nil, err
		}
	}
	if len(patterns) == 0 {
		return nil, nil
	}
	return block, nil
}

// excludeLabel stays the same when a checkout is renamed or copied, so that its block is replaced and not added to.
// Worktrees share one file, and each needs a block of its own.
func (s *site) excludeLabel() string {
	if s.checkout.MainTop != s.checkout.Top {
		return s.market
	}
	inCheckout, _ := filepath.Rel(s.checkout.Top, s.Project)
	return strings.ReplaceAll(filepath.ToSlash(inCheckout), "\n", " ")
}

var escapePattern = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "\n", "?")

func (s *site) excludePatterns(state State) (patterns []string) {
	paths := slices.Collect(maps.Keys(state.Copies))
	needsNote := slices.ContainsFunc(paths, func(dir string) bool {
		_, isInProject := s.inProject(dir)
		return isInProject
	})
	for key, e := range state.Entries {
		if e.Mode != Watched && !s.tracked()[key.File] {
			paths = append(paths, key.File)
			needsNote = needsNote || e.Mode == Server
		}
	}
	if personal := filepath.Join(s.Project, settings.PersonalFile); exists(personal) {
		paths = append(paths, personal)
	}
	if needsNote {
		paths = append(paths, s.noteFile())
	}
	for _, path := range paths {
		isUsers := portable.Inside(s.DataDir, path) || s.isInClientHome(s.checkout.Top, path)
		if name, err := filepath.Rel(s.checkout.Top, path); err == nil && filepath.IsLocal(name) && !isUsers {
			patterns = append(patterns, "/"+escapePattern.Replace(filepath.ToSlash(name)))
		}
	}
	slices.Sort(patterns)
	return slices.Compact(patterns)
}

// set writes the block, and leaves the file's other lines as they are.
func (b excludeBlock) set(ctx context.Context, patterns []string) error {
	if _, isChanged, err := b.rewritten(patterns); err != nil || !isChanged {
		return err
	}
	// Worktrees share the file, so it is read again within a turn.
	unlock, err := takeTurn(ctx, b.File)
	if err != nil {
		return err
	}
	defer unlock()
	content, _, err := b.rewritten(patterns)
	if err != nil {
		return err
	}
	return atomicfile.WriteFile(b.File, []byte(content), atomicfile.Options{InTurn: true})
}

func (b excludeBlock) rewritten(patterns []string) (content string, isChanged bool, _ error) {
	data, err := os.ReadFile(b.File)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", false, err
	}
	content = withBlock(string(data), b.Label, patterns)
	return content, content != string(data), nil
}

// withBlock replaces the lines between a block's two marks. With no patterns, the marks go too.
func withBlock(content, label string, patterns []string) string {
	opening := "# plugship deploys these for " + label + "\n"
	closing := "# end of what plugship deploys for " + label + "\n"
	before, after := content, ""
	if start, rest, isOpened := strings.Cut(content, opening); isOpened {
		// If someone has deleted the closing mark, the lines that follow may be theirs.
		before, after = start, rest
		if _, end, isClosed := strings.Cut(rest, closing); isClosed {
			after = end
		}
	}
	if len(patterns) == 0 {
		return before + after
	}
	if before != "" && !strings.HasSuffix(before, "\n") {
		before += "\n"
	}
	return before + opening + strings.Join(patterns, "\n") + "\n" + closing + after
}
