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

// distributionConfig takes the storage folder, the address, and further YAML.
const distributionConfig = `version: 0.1
log: {level: error, accesslog: {disabled: true}}
storage: {filesystem: {rootdirectory: %q}}
http:
  addr: %s
%s`

// Distribution runs docker-registry until the test ends, and returns its HOST:PORT.
// More is YAML that goes on from its http section.
func Distribution(t testing.TB, more string) string {
	t.Helper()
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := probe.Addr().String()
	dir := t.TempDir()
	config := fmt.Sprintf(distributionConfig, dir, address, more)
	configFile := filepath.Join(dir, "config.yml")
	if err := os.WriteFile(configFile, []byte(config), 0o644); err != nil {
		t.Fatal(err)
	}
	probe.Close()
	server := exec.CommandContext(t.Context(), "docker-registry", "serve", configFile)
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
	start := time.Now()
	for time.Since(start) < patience {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			return conn.Close() == nil
		}
		time.Sleep(20 * time.Millisecond)
	}
	return false
}
