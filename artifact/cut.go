package artifact

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/plugin"
)

const (
	// MaxLayers bounds a plugin's layers; some registries refuse many more.
	MaxLayers = 64

	// Each layer costs requests to the registry, so cutting stops at maxPackedLayers layers, or when no
	// layer is above the target size. The target grows with the plugin, from minTargetSize to maxTargetSize.
	// These numbers are part of the format: changing one changes the digests of large plugins.
	maxPackedLayers = 32
	minTargetSize   = 2 << 20
	maxTargetSize   = 4 << 20

	tarHeaderSize = 512
)

// A fileGroup is the files that share a layer.
type fileGroup struct {
	files []plan.File
	size  int64 // the sum of their tarSize
}

// tarSize estimates a file's size in a layer before compression. With the header, even an empty file counts.
func tarSize(f plan.File) int64 { return f.Size + tarHeaderSize }

func newFileGroup(files []plan.File) fileGroup {
	group := fileGroup{files: files}
	for _, f := range files {
		group.size += tarSize(f)
	}
	return group
}

// cutIntoLayers divides sorted files into layers: the largest first, and the plugin's manifests last.
func cutIntoLayers(files []plan.File) []fileGroup {
	whole := newFileGroup(files)
	if whole.size <= minTargetSize {
		return []fileGroup{whole}
	}
	// Every release edits its manifests. In a layer of their own, they cause no other file to be sent again.
	var manifests, rest []plan.File
	for _, f := range files {
		if plugin.IsMainManifest(f.Target) {
			manifests = append(manifests, f)
		} else {
			rest = append(rest, f)
		}
	}
	groups := newFileGroup(rest).divide(maxPackedLayers - 1)
	groups = append(groups, newFileGroup(manifests))
	return slices.DeleteFunc(groups, func(g fileGroup) bool { return len(g.files) == 0 })
}

// divide gives at most maxGroups groups, the largest first. It keeps splitting the largest group at a point
// that the paths choose, so an edit moves no boundary unless it changes the balance of a group by much.
func (g fileGroup) divide(maxGroups int) []fileGroup {
	targetSize := min(max(g.size/16, minTargetSize), maxTargetSize)
	needsSplit := func(g fileGroup) bool { return len(g.files) > 1 && g.size > targetSize }
	largestFirst := func(a, b fileGroup) int { return cmp.Compare(b.size, a.size) }

	groups := []fileGroup{g}
	for len(groups) < maxGroups {
		at := slices.IndexFunc(groups, needsSplit)
		if at < 0 {
			break
		}
		first, second := groups[at].split()
		groups = slices.Replace(groups, at, at+1, newFileGroup(first), newFileGroup(second))
		slices.SortStableFunc(groups, largestFirst)
	}
	return groups
}

// split sets apart a file that is larger than the others together. Otherwise it
// cuts in the middle half, before the file whose path has the highest hash.
func (g fileGroup) split() (first, second []plan.File) {
	var offset int64
	var highest uint64
	at := 0
	quarter := g.size / 4
	for i, f := range g.files {
		if tarSize(f) > g.size/2 {
			return g.files[i : i+1], slices.Concat(g.files[:i], g.files[i+1:])
		}
		inMiddleHalf := offset >= quarter && offset <= g.size-quarter
		if i > 0 && inMiddleHalf {
			if hash := hashPath(f.Target); hash >= highest {
				at = i
				highest = hash
			}
		}
		offset += tarSize(f)
	}
	return g.files[:at], g.files[at:]
}

func hashPath(path string) uint64 {
	sum := sha256.Sum256([]byte(path))
	return binary.BigEndian.Uint64(sum[:])
}
