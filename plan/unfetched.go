package plan

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/plugship/plugship/internal/git"

	"github.com/plugship/plugship/internal/portable"
)

// Unfetched lists the submodules under dir that were not fetched, as paths that start with dir.
// They are empty folders, so a search for plugins passes over them without a word.
func Unfetched(ctx context.Context, dir string) ([]string, error) {
	root, err := portable.Resolve(dir)
	if err != nil {
		return nil, err
	}
	top := git.TopAround(root)
	// Most repositories have no submodule, and are spared a reading of their index.
	if top == "" || !exists(filepath.Join(top, ".gitmodules")) {
		return nil, nil
	}
	tracked, err := readIndex(ctx, top)
	if err != nil {
		return nil, err
	}
	// Rel cannot fail, since top holds root.
	inRepo, _ := filepath.Rel(top, root)
	inRepo = filepath.ToSlash(inRepo)
	var unfetched []string
	for _, entry := range under(tracked, inRepo) {
		if entry.mode != modeSubmodule {
			continue
		}
		submodule := filepath.Join(dir, strings.TrimPrefix(entry.path, inRepo+"/"))
		if !git.IsTop(submodule) {
			unfetched = append(unfetched, submodule)
			continue
		}
		inner, err := Unfetched(ctx, submodule)
		if err != nil {
			return nil, err
		}
		unfetched = append(unfetched, inner...)
	}
	return unfetched, nil
}
