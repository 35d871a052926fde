package testplugin

import (
	"flag"
	"testing"
)

// RunSeeded runs a package's tests with a fixed seed for their properties, unless -rapid.seed gives another.
func RunSeeded(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	m.Run()
}
