package clientfile_test

import (
	"testing"

	"github.com/plugship/plugship/internal/testplugin"
)

func TestMain(m *testing.M) { testplugin.RunSeeded(m) }
