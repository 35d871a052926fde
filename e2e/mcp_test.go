package e2e

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/plugin"
)

func TestMCPRun(t *testing.T) {
	t.Parallel()
	u, dir := newUser(t), testplugin.New(t, "tool", "1.0.0", 0, 0)
	check(t, testplugin.WriteFiles(dir, map[string]string{
		"bin/serve": "#!/bin/sh\nexec server \"$@\"\n",
		"bin/wait":  "#!/bin/sh\ntrap 'exit 42' TERM\necho ready\nwhile :; do sleep 0.05; done\n",
		"mcp.json": `{"$schema": "` + plugin.MCPSchema + `", "mcpServers": {
			"fixture": {"type": "stdio", "command": "./bin/serve", "args": ["a; b", "${PLUGIN_ROOT}"]},
			"waiter": {"type": "stdio", "command": "./bin/wait"}}}`,
	}))
	u.do("push", dir, "oci:store//tool")
	root, data := u.do("pull", "oci:store//tool", "--allow-unsigned"), filepath.Join(u.dir, "data")

	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil)
	session := must.Get(client.Connect(t.Context(), &mcp.CommandTransport{Command: u.command("mcp", "run", "tool", "fixture", "--data-dir", data)}, nil))
	defer session.Close()
	got := must.Get(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "where"})).Content[0].(*mcp.TextContent).Text
	if want := fmt.Sprintf("cwd=%s data=%s args=[a; b %[1]s] password=", root, data); got != want || !must.Get(os.Stat(data)).IsDir() {
		t.Errorf("got %q, want %q", got, want)
	}

	waiter := u.command("mcp", "run", "tool", "waiter")
	out := must.Get(waiter.StdoutPipe())
	check(t, waiter.Start())
	must.Get(bufio.NewReader(out).ReadString('\n'))
	check(t, waiter.Process.Signal(syscall.SIGTERM))
	if _ = waiter.Wait(); waiter.ProcessState.ExitCode() != 42 {
		t.Errorf("got %s, want the server's own answer to the signal", waiter.ProcessState)
	}
}
