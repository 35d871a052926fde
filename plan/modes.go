package plan

import (
	"runtime"
	"slices"

	"github.com/plugship/plugship/plugin"
)

// diskHasModes is false where files have no executable bit.
var diskHasModes = runtime.GOOS != "windows"

// guessModes makes executable what has to be, among the files whose mode neither the disk nor git knows:
// the programs that the plugin declares, and scripts that start with #!. The plan's files must be sorted.
func guessModes(p *Plan, unknown []string) error {
	if len(unknown) == 0 {
		return nil
	}
	// A folder that is no plugin has no programs, and is refused later with its cause.
	programs, _ := plugin.New(shippedFS(p.Files), p.Root).Programs()
	for _, target := range unknown {
		at, _ := search(p.Files, target)
		f := &p.Files[at]
		start, err := readStart(f.Source, int64(len("#!")))
		if err != nil {
			return err
		}
		_, isProgram := slices.BinarySearch(programs, f.Target)
		f.Executable = isProgram || start == "#!"
	}
	return nil
}
