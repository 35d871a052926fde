package plugin

import (
	"path"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/secret"
)

// An action is the object that says what one hook, server or monitor does. All clients draw on the same
// few shapes for it, so one reader takes the fields of them all, and lists each thing that any would do.

var (
	commandFields = []string{
		"command", "exec", "bash", "powershell", "windows", "linux", "osx", "commandWindows", "command_windows",
	}
	// A helper is a shell command that prints the headers for a remote server.
	helperFields   = []string{"headersHelper", "http_headers_helper"}
	addressFields  = []string{"url", "httpUrl", "http_url", "serverUrl", "tcp", "agent_card_url"}
	settingsFields = []string{"env", "headers", "http_headers", "env_http_headers"}

	// A change to one of these changes nothing about what runs.
	labelFields = []string{
		"description", "displayName", "display_name", "icons", "name", "note", "padding", "rewakeSummary",
		"statusMessage", "title", "timeout", "timeoutSec", "startupTimeout", "shutdownTimeout", "requestTimeout",
		"initializationTimeoutMs", "spawnTimeoutMs", "warmupTimeoutMs", "startup_timeout_ms", "startup_timeout_sec",
		"tool_timeout_sec",
	}

	// These say how or when an action runs, and name nothing more to run.
	modifierFields = []string{
		"type", "args", "cwd", "envFile", "enabled", "disabled",

		// Of hooks and monitors.
		"additionalContextLimit", "allowedEnvVars", "async", "asyncRewake", "continueOnBlock", "failClosed", "hooks",
		"if", "input", "loop_limit", "matcher", "model", "onFailure", "once", "prompt", "rewakeMessage", "server",
		"shell", "tool", "when",

		// Of MCP servers and remote agents.
		"alwaysLoad", "auth", "authProviderType", "bareElicitationCapability", "bearer_token_env_var",
		"default_tools_approval_mode", "deferTools", "disableToolCache", "disabled_tools", "discoveryCache",
		"enabled_tools", "env_vars", "excludeTools", "exclude_tools", "filterMapping", "headersRefreshTtlMs",
		"http_headers_helper_env_vars", "includeTools", "include_tools", "kind", "network", "oauth", "oauthClientId",
		"oauthGrantType", "oauthPublicClient", "oauthScopes", "oauth_resource", "platform_overrides", "required",
		"scopes", "supports_parallel_tool_calls", "targetAudience", "targetServiceAccount", "toolPermissions", "tools",
		"transport", "value",

		// Of language servers.
		"diagnostics", "extensionToLanguage", "fileExtensions", "initializationOptions", "maxRestarts",
		"restartOnCrash", "rootUri", "settings", "workspaceFolder",
	}

	actionFields = slices.Concat(
		commandFields, helperFields, addressFields, settingsFields, labelFields, modifierFields)

	actionTypes = []string{
		"", "command", "http", "prompt", "agent", "mcp_tool",
		"stdio", "local", "sse", "streamable-http", "streamable_http", "ws", "mcp",
	}
)

// namesAction reports whether an object has a command or an address.
func namesAction(v value) bool {
	isSet := func(field string) bool { return v.get(field).isText() }
	return slices.ContainsFunc(commandFields, isSet) || slices.ContainsFunc(addressFields, isSet)
}

// readAction adds an activity for each thing that the action does. They take their kind and name from base.
func (s *survey) readAction(base Activity, action value) {
	if s.budget < 0 || !s.requireObject(action) {
		return
	}
	base.File = action.file
	base.declaration = action.declaration(labelFields...)
	base.Settings = s.settingsOf(action)

	found := slices.Concat(s.commandsOf(base, action), s.addressesOf(base, action), signInOf(base, action))
	if prompt := action.get("prompt").text(); prompt != "" {
		found = append(found, base.doing("prompts the model: "+prompt))
	}
	if tool := action.get("tool").text(); tool != "" {
		found = append(found, base.doing("calls the tool "+tool+" of "+action.get("server").text()))
	}
	for _, a := range found {
		s.add(a)
	}

	if len(found) == 0 {
		s.misshapen(action, "has nothing to run or connect to")
	}
	if kind := action.get("type"); !slices.Contains(actionTypes, strings.ToLower(kind.text())) {
		s.unknown(kind, "is not a type that plugship knows")
	}
	s.allowOnly(action, actionFields...)
}

// settingsOf gives the names of an action's variables and headers.
func (s *survey) settingsOf(action value) (names []string) {
	for _, field := range settingsFields {
		if settings := action.get(field); !settings.isAbsent() && s.requireObject(settings) {
			names = append(names, settings.keys()...)
		}
	}
	return names
}

func (s *survey) commandsOf(base Activity, action value) (found []Activity) {
	args := s.wordsOf(action.get("args"))
	for _, field := range commandFields {
		command := s.wordsOf(action.get(field))
		if strings.Join(command, "") == "" {
			continue
		}
		a := base.running(commandLine(slices.Concat(command, args)))
		a.Cwd = action.get("cwd").text()
		isProgram := base.Kind == RunsServer || action.has("args") || len(command) > 1
		if !isProgram {
			command = shellWords(command[0])
		}
		programDir, dir := s.workingFolders(base, action)
		a.uses = filesNamed(slices.Concat(command, args), programDir, dir)
		a.uses = append(a.uses, filesInSettings(action)...)
		found = append(found, a)
	}
	for _, field := range helperFields {
		if line := strings.Join(s.wordsOf(action.get(field)), " "); line != "" {
			found = append(found, base.runningShell(line))
		}
	}
	return found
}

// commandLine quotes each argument whose ends would not be seen otherwise. The first word may be a line of shell.
func commandLine(words []string) string {
	var line strings.Builder
	line.WriteString(words[0])
	for _, word := range words[1:] {
		if word == "" || strings.ContainsAny(word, " \t\n") {
			// The quoting would come between a credential and its name, so the credential goes first.
			word = "'" + strings.ReplaceAll(secret.Redact(word), "'", `'\''`) + "'"
		}
		line.WriteString(" " + word)
	}
	return line.String()
}

// filesInSettings finds the files that a command is told of outside its arguments, as by PYTHONPATH.
func filesInSettings(action value) []fileUse {
	settings := []string{action.get("envFile").text(), action.get("cwd").text()}
	for _, variable := range action.get("env").members() {
		settings = append(settings, variable.text())
	}
	return filesWithin(strings.ReplaceAll(strings.Join(settings, " "), ":$", " $"))
}

// runningShell is the activity with a line of shell that starts in the user's project.
func (a Activity) runningShell(line string) Activity {
	a.uses = filesNamed(shellWords(line), inTheProject, inTheProject)
	return a.running(line)
}

// workingFolders says from where an action's program and its arguments are found.
// Hooks run in the user's project, except those of Agent Plugins' own hooks.json.
func (s *survey) workingFolders(base Activity, action value) (programDir, dir string) {
	// The servers of an editor's settings, of frontmatter and of a bundle do not start in the plugin.
	isEditors := strings.HasPrefix(action.file, ".vscode/") || strings.HasPrefix(action.file, ".devcontainer/")
	isServer := base.isServer() && path.Ext(action.file) == ".json" && !isEditors
	isPortableHook := action.file == "hooks.json" && s.plugin.isLaterAgentPlugin()
	dir = inTheProject
	if isServer || isPortableHook {
		dir = "."
	}
	programDir = dir
	if cwd := action.get("cwd").text(); cwd != "" {
		dir = changeFolder(dir, cwd)
	}
	if programDir == inTheProject {
		programDir = dir
	}
	return programDir, dir
}

// wordsOf takes one word or a list of them.
func (s *survey) wordsOf(v value) []string {
	isNotWord := func(item value) bool { return !item.isScalar() }
	if slices.ContainsFunc(v.items(), isNotWord) {
		s.misshapen(v, "is not text, or a list of it")
	}
	return v.texts()
}

func (s *survey) addressesOf(base Activity, action value) (found []Activity) {
	for _, field := range addressFields {
		for _, address := range s.wordsOf(action.get(field)) {
			if address != "" {
				found = append(found, base.connectingTo(address))
			}
		}
	}
	return found
}

// signInOf finds the addresses at which a client signs in, and the commands that print a credential for Gemini CLI.
func signInOf(base Activity, action value) (found []Activity) {
	base.Settings = nil
	for _, field := range []string{"oauth", "auth"} {
		for key, member := range action.get(field).members() {
			setting := member.text()
			hasOneMark := strings.HasPrefix(setting, "!") && !strings.HasPrefix(setting, "!!")
			isCommand := base.Kind == UsesRemoteAgent && hasOneMark
			isEndpoint := hasSuffixFold(key, "url") && !strings.HasPrefix(key, "callback")
			switch {
			case isCommand:
				found = append(found, base.runningShell(setting[1:]).doing("to sign in"))
			case isEndpoint && setting != "":
				found = append(found, base.connectingTo(setting).doing("to sign in"))
			}
		}
	}
	return found
}
