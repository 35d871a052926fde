//go:build outside

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/internal/testregistry"
	"github.com/plugship/plugship/plugin"
)

// BenchmarkDeployed times what people wait for each day, once their plugins are in place.
func BenchmarkDeployed(b *testing.B) {
	for _, count := range []int{40, 400} {
		b.Run(fmt.Sprint(count), func(b *testing.B) { benchDeployed(b, count) })
	}
}

func benchDeployed(b *testing.B, count int) {
	fleet, host := testplugin.Dir(b, nil), testregistry.Distribution(b, "")
	add := []string{"add", "--key", keyDir + "/cosign.pub"}
	for i := range count {
		name := fmt.Sprint("plugin", i)
		writeWithSkillsAndServer(b, filepath.Join(fleet, name))
		add = append(add, host+"/"+name)
	}
	benchUser(b).do("push", "--all", fleet, host, "--key", keyDir+"/cosign.key")

	for _, clients := range []string{"claude", "claude,codex,gemini"} {
		b.Run(clients, func(b *testing.B) {
			for b.Loop() {
				u := benchUser(b)
				check(b, testplugin.WriteFiles(u.dir, map[string]string{".claude/keep": "", ".codex/keep": ""}))
				u.do(add...)
				u.measure("deploy from the cache", "add", "--client", clients)
				u.timeDeployed(b)
			}
		})
	}
}

// writeWithSkillsAndServer writes five skills of three files each, about what the public marketplaces' plugins have.
func writeWithSkillsAndServer(b *testing.B, dir string) {
	name := filepath.Base(dir)
	server := fmt.Sprintf(`{%q: {"type": "stdio", "command": "true"}}`, name)
	files := map[string]string{
		"plugin.json": testplugin.Manifest(name, "1.0.0"),
		"mcp.json":    `{"$schema": "` + plugin.MCPSchema + `", "mcpServers": ` + server + `}`,
	}
	for i := range 5 {
		skill := fmt.Sprint(name, "-", i)
		files["skills/"+skill+"/SKILL.md"] = "---\nname: " + skill + "\ndescription: A skill.\n---\n"
		files["skills/"+skill+"/references/a.md"] = strings.Repeat(skill+"\n", 1000)
		files["skills/"+skill+"/references/b.md"] = strings.Repeat(skill+" ", 1000)
	}
	check(b, testplugin.WriteFiles(dir, files))
}

func (u *user) timeDeployed(b *testing.B) {
	deployed := must.Get(filepath.Glob(filepath.Join(u.dir, ".local/share/plugship/markets/*/plugin7")))[0]
	b.Setenv("HOME", u.dir)
	client := must.Get(plugship.New(plugship.Options{CacheDir: u.cache, SystemConfigDir: u.dir, Dir: u.dir}))
	launcher := plugship.ProjectOptions{Launcher: filepath.Join(binDir, "plugship")}
	times := timings{}
	for range 11 {
		times.add("version", func() { u.do("--version") })
		times.add("idle sync", func() {
			if changes := u.do("sync"); changes != "" {
				b.Fatal(changes)
			}
		})
		times.add("library sync", func() { must.Get(client.Sync(b.Context(), plugship.SyncOptions{ProjectOptions: launcher})) })
		times.add("status", func() { u.do("status") })
		times.add("launcher", func() { u.do("mcp", "run", "--data-dir", os.TempDir(), "--", deployed, "plugin7") })
	}
	for _, job := range []string{"idle sync", "library sync", "status", "launcher"} {
		b.Logf("%-22s %6.1f ms %5.1fx --version", job, times.median(job), times.median(job)/times.median("version"))
	}
}
