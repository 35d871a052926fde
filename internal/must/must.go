// Package must shortens tests.
package must

// Get gives the value of a step that is not the one under test, and panics on its error.
func Get[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Do panics if a step that gives no value has failed.
func Do(err error) {
	if err != nil {
		panic(err)
	}
}
