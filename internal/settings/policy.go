package settings

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/notice"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/verify"
)

// Trust is the policy that holds in one place, and what the user has approved there.
type Trust struct {
	Policy verify.Policy
	// Approval has an empty Dir outside any checkout.
	Approval Approval
}

// Trust reads the rules of the system, the user and, unless it is empty, the checkout.
// It sends a notice for each denial that blocks nothing.
func (s *Settings) Trust(ctx context.Context, checkout string) (Trust, error) {
	var trust Trust
	files := []trustFile{trustFileIn(s.SystemConfig, verify.System)}
	if s.Config != "" {
		files = append(files, trustFileIn(s.Config, verify.User))
	}
	if checkout != "" {
		var err error
		if trust.Approval, err = s.Approval(checkout); err != nil {
			return trust, err
		}
		files = append(files, trustFileIn(checkout, verify.Project))
	}
	for _, file := range files {
		level, err := file.load()
		if err != nil {
			return trust, err
		}
		if len(level.Rules) == 0 && len(level.Denials) == 0 {
			continue
		}
		level.OnlyTightens = level.Scope == verify.Project && !trust.Approval.covers(level)
		warnOfMistakes(ctx, level)
		trust.Policy = append(trust.Policy, level)
	}
	return trust, nil
}

// Approved is the trust once the user has vouched for the checkout's rules as they are now.
func (t Trust) Approved() Trust {
	t.Policy = slices.Clone(t.Policy)
	t.Approval.Trust = ""
	for i, level := range t.Policy {
		if level.Scope == verify.Project {
			t.Policy[i].OnlyTightens = false
			t.Approval.Trust = sumOfRules(level)
		}
	}
	return t
}

func (a Approval) covers(level verify.Level) bool {
	isEmpty := len(level.Rules) == 0 && len(level.Denials) == 0
	return isEmpty || a.Trust == sumOfRules(level)
}

// sumOfRules is of the rules and denials as loaded, so it follows a key file's content and not how the file was saved.
func sumOfRules(level verify.Level) digest.Digest {
	data, _ := json.Marshal(verify.Level{Rules: level.Rules, Denials: level.Denials})
	return digest.FromBytes(data)
}

func warnOfMistakes(ctx context.Context, level verify.Level) {
	for _, denial := range level.Denials {
		if !denial.IsMistaken() {
			continue
		}
		command := "plugship trust deny"
		if level.Scope != verify.User {
			command += fmt.Sprintf(" --%s", level.Scope)
		}
		notice.Send(ctx, "%s denies %q as a signer's identity, which it cannot be, so that entry blocks nothing; "+
			"take it out with %s --remove %s, and then deny what you meant",
			level.Source, denial.Identity, command, text.Word(denial.Identity))
	}
}

// ProjectLevel reads the policy file of any checkout.
func ProjectLevel(ctx context.Context, checkout string) (verify.Level, error) {
	level, err := trustFileIn(checkout, verify.Project).load()
	warnOfMistakes(ctx, level)
	return level, err
}
