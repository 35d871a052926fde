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

	// Each layer costs requests, so cutting stops at this count, or at a size that grows from the one to the other with the plugin.
	smallLayer = 2 << 20
	largeLayer = 4 << 20
	mostLayers = 32
)

// A run is files that share a layer.
type run struct {
	files  []plan.File
	weight int64
}

func weigh(f plan.File) int64 { return f.Size + 512 }

func newRun(files []plan.File) run {
	r := run{files: files}
	for _, f := range files {
		r.weight += weigh(f)
	}
	return r
}

// cut divides sorted files into layers, heaviest first. It keeps halving the
// heaviest run at a point that the paths choose, so an edit moves no boundary
// unless it changes the balance of a run by much.
func cut(files []plan.File) []run {
	if whole := newRun(files); whole.weight <= smallLayer {
		return []run{whole}
	}
	// Every release edits its manifests, so they do not take other files with them.
	var manifests, rest []plan.File
	for _, f := range files {
		if plugin.IsManifest(f.Target) {
			manifests = append(manifests, f)
		} else {
			rest = append(rest, f)
		}
	}
	runs := []run{newRun(rest)}
	enough := min(max(runs[0].weight/16, smallLayer), largeLayer)
	for {
		slices.SortStableFunc(runs, func(a, b run) int { return cmp.Compare(b.weight, a.weight) })
		at := slices.IndexFunc(runs, func(r run) bool { return len(r.files) > 1 && r.weight > enough })
		if at < 0 || len(runs) >= mostLayers-1 {
			return slices.DeleteFunc(append(runs, newRun(manifests)), func(r run) bool { return len(r.files) == 0 })
		}
		a, b := runs[at].split()
		runs = slices.Replace(runs, at, at+1, newRun(a), newRun(b))
	}
}

// split sets apart a file that outweighs the rest. Otherwise it cuts in the
// middle half, before the file whose path has the highest hash.
func (r run) split() (a, b []plan.File) {
	var before int64
	var best uint64
	at := 0
	for i, f := range r.files {
		if weigh(f) > r.weight/2 {
			return r.files[i : i+1], slices.Concat(r.files[:i], r.files[i+1:])
		}
		if i > 0 && before >= r.weight/4 && before <= r.weight-r.weight/4 {
			sum := sha256.Sum256([]byte(f.Target))
			if rank := binary.BigEndian.Uint64(sum[:]); rank >= best {
				at, best = i, rank
			}
		}
		before += weigh(f)
	}
	return r.files[:at], r.files[at:]
}
