package testregistry

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Distribution runs docker-registry until the test ends, and returns its HOST:PORT.
// More is YAML that goes on from its http section.
func Distribution(t testing.TB, more string) string {
	t.Helper()
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	dir, address := t.TempDir(), probe.Addr().String()
	config := fmt.Sprintf("version: 0.1\nlog: {level: error, accesslog: {disabled: true}}\nstorage: {filesystem: {rootdirectory: %q}}\nhttp:\n  addr: %s\n%s", dir, address, more)
	if err := os.WriteFile(filepath.Join(dir, "config.yml"), []byte(config), 0o644); err != nil {
		t.Fatal(err)
	}
	probe.Close()
	server := exec.CommandContext(t.Context(), "docker-registry", "serve", filepath.Join(dir, "config.yml"))
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	if !Await(address, 30*time.Second) {
		t.Fatalf("docker-registry does not listen, with\n%s", config)
	}
	return address
}

// Await reports whether something listens at the address within that time.
func Await(address string, patience time.Duration) bool {
	for start := time.Now(); time.Since(start) < patience; time.Sleep(20 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			return conn.Close() == nil
		}
	}
	return false
}
