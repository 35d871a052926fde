package mirror

import (
	"slices"
	"strings"

	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// protections gives the rules that guard the place where a release lands, beyond those in its own demand.
// A version never changes, so whatever lands on a guarded path first would keep the real release out.
func protections(policy verify.Policy, own verify.Demand, source, prefix, landing ref.Reference) []verify.Applied {
	rules := policy.Naming(landing)
	// A whole layout keeps each host's name, so there nothing lands on another's path.
	if !prefix.IsWholeLayout() && !speaksFor(own) {
		rules = append(rules, rulesOfOtherHosts(policy, source)...)
	}
	return slices.DeleteFunc(rules, func(rule verify.Applied) bool {
		return slices.ContainsFunc(own.Rules, func(applied verify.Applied) bool {
			return applied.Source == rule.Source && applied.Rule.Prefix == rule.Rule.Prefix
		})
	})
}

// speaksFor reports whether the user has said anything of this source in particular, or wants it signed.
func speaksFor(own verify.Demand) bool {
	return slices.ContainsFunc(own.Rules, func(applied verify.Applied) bool {
		isUsersOwn := !applied.OnlyTightens && applied.Scope != verify.Project
		return isUsersOwn && (applied.Rule.WantsSignature() || applied.Rule.Prefix != verify.Everything)
	})
}

// rulesOfOtherHosts finds the rules for the source's path under any other host. Under a
// mirror's prefix the host is dropped, so that path is where those rules' plugins are read from.
func rulesOfOtherHosts(policy verify.Policy, source ref.Reference) []verify.Applied {
	var rules []verify.Applied
	for _, host := range hostsOf(policy) {
		for _, rule := range policy.Naming(ref.Reference{Registry: host, Repository: source.Path()}) {
			// A rule for a whole host covers every path. That is too much to ask of a reference
			// that the user typed, but not of a name that a bundle gave itself.
			coversIt := strings.Contains(rule.Rule.Prefix, "/") || source.Layout != ""
			// Nothing is read under a name that is rejected, so there is nothing to protect.
			if coversIt && rule.Rule.WantsSignature() {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

func hostsOf(policy verify.Policy) []string {
	var hosts []string
	for _, level := range policy {
		for _, rule := range level.Rules {
			prefix, err := ref.ParsePrefix(rule.Prefix)
			if err == nil && prefix.Registry != "" && !slices.Contains(hosts, prefix.Registry) {
				hosts = append(hosts, prefix.Registry)
			}
		}
	}
	return hosts
}
