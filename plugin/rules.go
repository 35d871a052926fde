package plugin

import (
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/fault"
)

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

// warningRules are all the rules that can give a warning.
var warningRules = []string{
	ruleClient, ruleComponentPath, ruleDeclaredFile, "hidden-characters", ruleHookEvent, ruleHookHash, "hook-register",
	ruleRelativePath, "json", ruleLaterSchema, ruleMalformed, "manifest", "manifest-bom", "manifests-disagree",
	ruleMCPDocument, "mcp-server", rulePackages, "no-components", "not-executable", "script-crlf",
	"skill-allowed-tools", ruleSkillBOM, ruleSkillClient, "skill-compatibility", "skill-description",
	ruleSkillExtraField, "skill-file", "skill-frontmatter", "skill-license", "skill-metadata", "skill-name",
	"skill-yaml", "skills-folder",
}

// Mute drops the warnings of some rules. Errors stay, since each is something that no release should have.
// A name that is no rule with warnings is an error, so that a misspelling does not go unnoticed.
func (all Findings) Mute(rules ...string) (Findings, error) {
	for _, rule := range rules {
		if !slices.Contains(warningRules, rule) {
			unknown := fault.New(fault.Usage, "%q is not a rule that gives warnings, and only those can be muted", rule)
			return nil, fault.Advise(unknown, "the rules: %s", strings.Join(warningRules, ", "))
		}
	}
	isMuted := func(f Finding) bool { return f.Level == Warning && slices.Contains(rules, f.Rule) }
	return slices.DeleteFunc(slices.Clone(all), isMuted), nil
}
