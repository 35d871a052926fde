package deploy

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/plugin"
)

// Without the launcher, sh does what a client leaves undone: Claude Code ignores a server's
// working folder, and Codex fills in no placeholder outside an Agent Plugin.

const (
	claudeRoot = "${CLAUDE_PLUGIN_ROOT}"
	claudeData = "${CLAUDE_PLUGIN_DATA}"

	// startInFolder takes a folder and then a command. It holds no text of the plugin's, and none that is expanded.
	startInFolder = `command -p mkdir -p "$PLUGIN_DATA" && cd "$1" && shift && exec "$@"`
)

var (
	portableFolder = lazy.Regexp(`\$\{PLUGIN_(ROOT|DATA)\}`)
	nativeFolder   = lazy.Regexp(`\$\{(?:CLAUDE_|CODEX_|CURSOR_|COPILOT_)?PLUGIN_(ROOT|DATA)(?::-[^{}]*)?\}`)
	variableName   = lazy.Regexp(`^[A-Za-z_]\w*$`)

	geminiPlaceholders = strings.NewReplacer("${extensionPath}", claudeRoot, "${pathSeparator}", "/", "${/}", "/")
)

// withClaudeFolders spells the plugin's two folders as Claude Code does. In an Agent Plugin all else is plain
// text, so it is not faithful if a client would fill in any more of it.
func (w *wanting) withClaudeFolders(server plugin.StdioServer) (_ plugin.StdioServer, isFaithful bool) {
	isFaithful = true
	restate := func(text string) string {
		if w.hasVariables() {
			return nativeFolder().ReplaceAllString(geminiPlaceholders.Replace(text), "$${CLAUDE_PLUGIN_$1}")
		}
		plain := portableFolder().ReplaceAllString(text, " ")
		isFaithful = isFaithful && !containsAny(plain, claudeServers.expands...)
		return portableFolder().ReplaceAllString(text, "$${CLAUDE_PLUGIN_$1}")
	}
	restated := plugin.StdioServer{Command: restate(server.Command), Env: map[string]string{}}
	if inside, isRelative := strings.CutPrefix(restated.Command, "./"); isRelative {
		restated.Command = claudeRoot + "/" + inside
	}
	for _, arg := range server.Args {
		restated.Args = append(restated.Args, restate(arg))
	}
	for name, value := range server.Env {
		restated.Env[name] = restate(value)
		isFaithful = isFaithful && !containsAny(name, claudeServers.expands...)
	}
	restated.Env["PLUGIN_ROOT"] = claudeRoot
	restated.Env["PLUGIN_DATA"] = claudeData
	restated.Cwd = cmp.Or(restate(server.Cwd), claudeRoot)
	if !strings.HasPrefix(restated.Cwd, "${") && !path.IsAbs(restated.Cwd) {
		restated.Cwd = claudeRoot + "/" + restated.Cwd
	}
	return restated, isFaithful
}

func (w *wanting) startInClaude(server plugin.StdioServer) (_ serverEntry, isFaithful bool) {
	restated, isFaithful := w.withClaudeFolders(server)
	command := append([]string{"sh", "-c", startInFolder, "sh", restated.Cwd, restated.Command}, restated.Args...)
	entry := claudeServers.local(command, nil)
	entry.Env = restated.Env
	return entry, isFaithful
}

// startInCodex relies on Codex taking a relative working folder from the plugin's root.
func (w *wanting) startInCodex(server plugin.StdioServer, marketplace string) (_ serverEntry, isFaithful bool) {
	if !mentions(server, "${") {
		entry := codexServers.local(append([]string{server.Command}, server.Args...), nil)
		entry.Env = server.Env
		entry.Cwd = cmp.Or(server.Cwd, ".")
		return entry, true
	}
	restated, isFaithful := w.withClaudeFolders(server)
	word := func(text string) string {
		quoted, isQuotable := shellWord(text)
		isFaithful = isFaithful && isQuotable
		return quoted
	}
	// One export sets them all, so that a placeholder never sees the server's own variables.
	export := []string{"export"}
	for _, name := range slices.Sorted(maps.Keys(restated.Env)) {
		isFaithful = isFaithful && variableName().MatchString(name)
		export = append(export, name+"="+word(restated.Env[name]))
	}
	command := []string{"set", "--", word(restated.Command)}
	for _, arg := range restated.Args {
		command = append(command, word(arg))
	}
	dataFolder := w.plugin.Name + "-" + marketplace
	steps := []string{
		`export CLAUDE_PLUGIN_ROOT="$PWD"`,
		`export CLAUDE_PLUGIN_DATA="${CODEX_HOME:-$HOME/.codex}/plugins/data/` + dataFolder + `"`,
		`mkdir -p "$CLAUDE_PLUGIN_DATA"`,
		"cd " + word(restated.Cwd),
		strings.Join(command, " "),
		strings.Join(export, " "),
		`exec "$@"`,
	}
	variables := appendNew(w.variablesOf(server), "CODEX_HOME")
	entry := codexServers.local([]string{"sh", "-c", strings.Join(steps, " && ")}, variables)
	entry.Cwd = "."
	return entry, isFaithful
}

// shellWord quotes text as one word in which sh fills in ${NAME} and ${NAME:-default}, and does nothing else.
func shellWord(text string) (word string, isQuotable bool) {
	plain := strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`")
	var quoted strings.Builder
	end := 0
	for _, at := range anyVariable().FindAllStringIndex(text, -1) {
		placeholder := text[at[0]:at[1]]
		// Shells differ on how to quote inside a default.
		if strings.ContainsAny(placeholder[len("${"):], "\\\"'$`{") {
			return "", false
		}
		quoted.WriteString(plain.Replace(text[end:at[0]]))
		quoted.WriteString(placeholder)
		end = at[1]
	}
	quoted.WriteString(plain.Replace(text[end:]))
	// What is left that looks like a placeholder is one that only another client can fill in.
	isQuotable = !strings.Contains(anyVariable().ReplaceAllString(text, " "), "${")
	return `"` + quoted.String() + `"`, isQuotable
}
