package plugin

import "slices"

// A client is what is known of the things that one agent client takes, and of those that it refuses or skips.
type client struct {
	name      string
	manifests []string // its own, the one that it prefers first
	events    []string
	handlers  []string // the types of hook
}

var (
	claudeCode = client{
		name:      "Claude Code",
		manifests: []string{claudeManifest},
		events: []string{
			"ConfigChange", "CwdChanged", "DirectoryAdded", "Elicitation", "ElicitationResult", "FileChanged",
			"InstructionsLoaded", "Interrupt", "MessageDisplay", "Notification", "PermissionDenied",
			"PermissionRequest", "PostCompact", "PostModelSwitch", "PostToolBatch", "PostToolUse",
			"PostToolUseFailure", "PreCompact", "PreModelSwitch", "PreSkillShellCommand", "PreToolUse", "SessionEnd",
			"SessionStart", "Setup", "Stop", "StopFailure", "SubagentStart", "SubagentStop", "TaskCompleted",
			"TaskCreated", "TeammateIdle", "UserPromptExpansion", "UserPromptSubmit", "WorktreeCreate",
			"WorktreeRemove",
		},
		handlers: []string{"command", "http", "mcp_tool", "prompt", "agent"},
	}
	codex = client{
		name:      "Codex",
		manifests: []string{codexManifest},
		events: []string{
			"Interrupt", "PermissionRequest", "PostCompact", "PostModelRequest", "PostToolUse", "PreCompact",
			"PreModelRequest", "PreToolUse", "SessionEnd", "SessionStart", "Stop", "SubagentStart", "SubagentStop",
			"UserPromptSubmit",
		},
		handlers: []string{"command", "mcp_tool"},
	}
	copilot = client{
		name:      "Copilot",
		manifests: []string{".plugin/plugin.json", rootManifest, ".github/plugin/plugin.json"},
		events: []string{
			"agentStop", "errorOccurred", "notification", "permissionRequest", "postToolUse", "postToolUseFailure",
			"preCompact", "preMcpToolCall", "preToolUse", "sessionEnd", "sessionStart", "subagentStart",
			"subagentStop", "userPromptSubmitted", "userPromptTransformed",

			"ErrorOccurred", "Notification", "PermissionRequest", "PostToolUse", "PostToolUseFailure", "PreCompact",
			"PreMcpToolCall", "PreToolUse", "SessionEnd", "SessionStart", "Stop", "SubagentStart", "SubagentStop",
			"UserPromptSubmit",
		},
		handlers: []string{"command", "http", "prompt"},
	}

	cursorEvents = []string{
		"afterAgentResponse", "afterAgentThought", "afterFileEdit", "afterMCPExecution", "afterShellExecution",
		"afterTabFileEdit", "beforeMCPExecution", "beforeReadFile", "beforeShellExecution", "beforeSubmitPrompt",
		"beforeTabFileRead", "postToolUse", "postToolUseFailure", "preCompact", "preToolUse", "sessionEnd",
		"sessionStart", "stop", "subagentStart", "subagentStop", "workspaceOpen",
	}
	geminiEvents = []string{
		"AfterAgent", "AfterModel", "AfterTool", "BeforeAgent", "BeforeModel", "BeforeTool", "BeforeToolSelection",
		"Notification", "PreCompress", "SessionEnd", "SessionStart",
	}
	allEvents = slices.Concat(claudeCode.events, codex.events, copilot.events, cursorEvents, geminiEvents)
)
