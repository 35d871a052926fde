package plugin

// The rules that more than one place reports or looks for.
const (
	ruleClient        = "client-skips"
	ruleComponentPath = "component-path"
	ruleDeclaredFile  = "declared-file"
	ruleHookEvent     = "hook-event"
	ruleLaterSchema   = "later-schema"
	ruleMalformed     = "malformed"
	ruleMCPDocument   = "mcp-document"
	rulePackages      = "missing-package"
	ruleRelativePath  = "hook-relative-path"
)
