package plan

import "testing"

// ImitateWindowsModes makes the disk's executable bits count for nothing until the test ends.
func ImitateWindowsModes(t *testing.T) {
	before := diskHasModes
	diskHasModes = false
	t.Cleanup(func() { diskHasModes = before })
}
