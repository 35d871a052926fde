package deploy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/lock"
	"github.com/plugship/plugship/internal/text"
)

// eachRegistrar takes a step in each registrar that the job names or that has something enabled.
// A step that fails does not stop the others.
func (s *site) eachRegistrar(ctx context.Context, step func(context.Context, string, registrar) error) error {
	var failed error
	for _, name := range Clients() {
		r, ok := clients[name].(registrar)
		isInUse := slices.Contains(s.Clients, name) || s.state.Enabled[name] != nil
		if !ok || !isInUse {
			continue
		}
		if lacksProgram(r) {
			s.notef("%s is not on PATH, so it is left as it is; install it and run plugship sync again", r.program())
			continue
		}
		if err := s.contain(r.settings(s)); err != nil {
			return errors.Join(failed, err)
		}
		err := step(ctx, name, r)
		failed = errors.Join(failed, err)
	}
	return failed
}

func lacksProgram(r registrar) bool {
	if r.program() == "" {
		return false
	}
	_, err := exec.LookPath(r.program())
	return err != nil
}

// changeClient is change for a step in a client, which takes turns with those of every other project.
// A client's commands rewrite the user's one settings file, and Codex does so in place: a second
// command that reads the file at that moment finds it empty, and writes it back that way.
func (s *site) changeClient(ctx context.Context, client, description string, step func() error) error {
	r := clients[client].(registrar)
	return s.change(description, func() error {
		touchesOnlyTheProject := r.program() == "" && s.Project != ""
		if touchesOnlyTheProject {
			return step()
		}
		lockFile := filepath.Join(r.home(s), ".plugship-turn")
		turn := lock.TransientFile(lockFile, "another plugship, which is changing "+client)
		unlock, err := turn.Take(ctx)
		if err != nil {
			return err
		}
		defer unlock()
		return step()
	})
}

// wants reports a plugin that is to be enabled in a client, or to stay so.
func (s *site) wants(client, name string) bool {
	if !slices.Contains(s.Clients, client) {
		return false
	}
	isDeployed := slices.ContainsFunc(s.Plugins, func(p Plugin) bool { return p.Name == name })
	return isDeployed || slices.Contains(s.Keep, name)
}

// withdraw disables the plugins that are no longer wanted in a client, and removes the marketplace if none is.
func (s *site) withdraw(ctx context.Context, client string, r registrar) error {
	enabled := s.state.Enabled[client]
	if enabled == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(enabled)) {
		if s.wants(client, name) {
			continue
		}
		err := s.changeClient(ctx, client, fmt.Sprintf("take %s out of %s", name, client), func() error {
			if err := r.disable(ctx, s, s.pluginID(name)); err != nil {
				return err
			}
			delete(enabled, name)
			return s.save()
		})
		if err != nil {
			return err
		}
	}
	hasPlugins := len(s.Plugins) > 0 || len(s.Keep) > 0
	if hasPlugins && slices.Contains(s.Clients, client) {
		return nil
	}
	return s.changeClient(ctx, client, fmt.Sprintf("take marketplace %s out of %s", s.market, client), func() error {
		if err := r.leave(ctx, s); err != nil {
			return err
		}
		delete(s.state.Enabled, client)
		return s.save()
	})
}

// register enables the plugins that a client lacks, or has at another digest.
func (s *site) register(ctx context.Context, client string, r registrar) error {
	if !slices.Contains(s.Clients, client) {
		return nil
	}
	stale := s.stalePlugins(client, r)
	if len(stale) == 0 {
		return nil
	}
	if s.state.Enabled[client] == nil {
		s.state.Enabled[client] = map[string]digest.Digest{}
		s.noteFirstUse(client, r)
	}
	enabled := s.state.Enabled[client]
	var failed error
	for i, p := range stale {
		err := s.changeClient(ctx, client, fmt.Sprintf("enable %s in %s", p.Name, client), func() error {
			// The step is recorded before it is taken, so that one that is interrupted is repeated or undone.
			enabled[p.Name] = ""
			if err := s.save(); err != nil {
				return err
			}
			if i == 0 {
				if err := r.join(ctx, s); err != nil {
					return err
				}
			}
			if err := r.enable(ctx, s, s.pluginID(p.Name)); err != nil {
				return err
			}
			enabled[p.Name] = p.Digest
			return s.save()
		})
		failed = errors.Join(failed, err)
	}
	return failed
}

// stalePlugins lists the plugins that a client has to be told of. It looks at the client's
// settings as well as the state, since something like git clean may have removed them.
func (s *site) stalePlugins(client string, r registrar) []Plugin {
	settings, _ := text.ReadFile(r.settings(s))
	var stale []Plugin
	for _, p := range s.Plugins {
		isRecorded := s.state.Enabled[client][p.Name] == p.Digest
		isInSettings := bytes.Contains(settings, []byte(`"`+s.pluginID(p.Name)+`"`))
		if !isRecorded || !isInSettings {
			stale = append(stale, p)
		}
	}
	return stale
}

// noteFirstUse says what is left to the person when a project first deploys to a client.
func (s *site) noteFirstUse(client string, r registrar) {
	if s.Project == "" {
		return
	}
	s.notef("%s loads a project's plugins only once you trust the folder in it; plugship does not do that for you",
		client)
	s.notef("keep %s out of version control: it names this machine's marketplace", r.settings(s))
}
