// Docker-credential-test is a credential helper that keeps one login in $HOME/helper.json.
package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
)

func main() {
	file := filepath.Join(os.Getenv("HOME"), "helper.json")
	input, err := io.ReadAll(os.Stdin)
	switch os.Args[1] {
	case "store":
		err = os.WriteFile(file, input, 0o600)
	case "erase":
		err = os.Remove(file)
	case "get":
		var login []byte
		if login, err = os.ReadFile(file); err == nil {
			_, err = os.Stdout.Write(login)
		}
	}
	if err != nil {
		fmt.Print("credentials not found in native keychain")
		os.Exit(1)
	}
}
