//go:build unix

package e2e

import (
	"path/filepath"
	"testing"

	"github.com/plugship/plugship/internal/testplugin"
)

// TestModelCases takes sequences of steps that [TestModel] would find only by luck.
func TestModelCases(t *testing.T) {
	t.Parallel()
	published := newCatalogue(t)
	cases := map[string]func(m *model, app *site){
		"a kill leaves nothing for good":                   leaveDebris,
		"one kill follows another":                         killOften,
		"a plugin stays off across a denial in a new home": denyWhatIsOffInNewHome,
		"a plugin stays off across a denial":               denyWhatIsOff,
		"a worktree's switch outlives an old home":         turnOffInWorktree,
	}
	for name, steps := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newModel(t, published, 1)
			app := m.sites[1]
			m.change(app, m.adding(edition{"beta", "1.0.0"})...)
			for _, s := range m.sites {
				m.sync(s)
			}
			steps(m, app)
		})
	}
}

func killOften(m *model, _ *site) {
	m.add(m.sites[0])
	for range *modelSteps / 4 {
		s := pick(m, m.sites)
		m.add(s)
		m.editFile(s)
		m.kill(s)
		m.kill(s)
		m.sync(s)
	}
}

// leaveDebris plants what a kill leaves in each place where a sync writes.
func leaveDebris(m *model, app *site) {
	const staged = ".plugship-staged-"
	check(m.t, testplugin.WriteFiles(app.dir, map[string]string{
		staged + "plugship.toml/" + staged + "A":           "",
		staged + "plugship.lock/" + staged + "A":           "",
		staged + ".plugship-deployed.json/" + staged + "A": "",
		".git/info/.plugship-turn":                         "",
		".git/info/" + staged + "exclude/" + staged + "A":  "",
		".claude/.plugship-turn":                           "",
		".claude/" + staged + "0123abcd-A":                 "",
	}))
	check(m.t, testplugin.WriteFiles(m.user.dir, map[string]string{
		".codex/.plugship-turn":                                    "",
		".codex/" + staged + "0123abcd-A":                          "",
		"data/markets/plugship.turn":                               "",
		"data/markets/" + staged + "plugship.json/" + staged + "A": "",
	}))
	m.sync(app)
}

// turnOffInClaude turns beta off for a site, in the settings of that or another checkout.
func (m *model) turnOffInClaude(s, in *site) {
	off := offSwitch{site: s, plugin: "beta", member: "beta@" + filepath.Base(m.marketDir(s))}
	off.table = table{"switches", in.dir + "/.claude/settings.local.json", "enabledPlugins"}
	m.setJSON(off.file, false, off.name, off.member)
	m.switches = append(m.switches, off)
}

func denyWhatIsOff(m *model, app *site) {
	m.turnOffInClaude(app, app)
	denyAndUpdate(m, app)
}

func denyWhatIsOffInNewHome(m *model, app *site) {
	m.turnOffInClaude(app, app)
	m.newHome(app)
	denyAndUpdate(m, app)
}

func denyAndUpdate(m *model, app *site) {
	denied := edition{"beta", "1.0.0"}
	m.plugship(app, []int{0}, "trust", "deny", m.reference(denied))
	m.denied[denied] = true
	m.sync(app)
	m.update(app)
	m.sync(app)
	m.change(app, "remove", "beta")
	m.sync(app)
}

func turnOffInWorktree(m *model, app *site) {
	m.addWorktree(app)
	tree := m.sites[2]
	m.sync(tree)
	m.turnOffInClaude(tree, app)
	m.newHome(app)
	m.sync(app)
	m.sync(tree)
}
