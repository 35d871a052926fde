// Package lazy puts off work that most commands never need, which keeps start-up short.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp compiles the expression on first use.
func Regexp(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
