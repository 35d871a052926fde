package local

import (
	"errors"
	"fmt"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/project"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/internal/settings"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/plugin"
)

// Describe is for a plugin that came from no repository.
func Describe(p *plugin.Plugin, source release.Source) (*release.Located, error) {
	m, err := p.Manifest()
	if err != nil {
		return nil, err
	}
	name, err := p.Name()
	if err != nil {
		return nil, err
	}
	return &release.Located{Name: name, Version: m.Version, Root: p.Root, Source: source, Plugin: p}, nil
}

func load(dir string, opts plugin.LoadOptions, source release.Source) (*release.Located, error) {
	p, err := plugin.Load(dir, opts)
	if err != nil {
		return nil, err
	}
	return Describe(p, source)
}

// Link makes the name of the plugin in dir stand for that folder.
func Link(s *settings.Settings, dir string) (*release.Located, error) {
	root, err := plan.Root(dir)
	if err != nil {
		return nil, err
	}
	found, err := load(root, plugin.LoadOptions{}, release.FromLink)
	if err != nil {
		return nil, err
	}
	return found, s.AddLink(settings.Link{Name: found.Name, Root: found.Root})
}

// Unlink removes the link of that name, or the links to that folder, and gives their names.
func Unlink(s *settings.Settings, nameOrDir string) ([]string, error) {
	root := project.LinkedFolder(nameOrDir)
	all, err := s.Links()
	errs := []error{err}
	var names []string
	for _, link := range all {
		if link.Name == nameOrDir || link.Root == root {
			names = append(names, link.Name)
			errs = append(errs, s.RemoveLink(link.Name))
		}
	}
	if len(names) == 0 && err == nil {
		return nil, fault.New(fault.NotFound, "%s is not linked; see what is: plugship list", nameOrDir)
	}
	return names, errors.Join(errs...)
}

// linked gives nil if the name has no link.
func linked(s *settings.Settings, name string) (*release.Located, error) {
	link, err := s.Link(name)
	if err != nil || link.Root == "" {
		return nil, err
	}
	return loadLinked(name, link.Root)
}

func loadLinked(name, root string) (*release.Located, error) {
	found, err := load(root, plugin.LoadOptions{}, release.FromLink)
	if err != nil {
		return nil, fault.Advise(fmt.Errorf("%s is linked to a folder that does not load: %w", name, err),
			"to drop the link: plugship link --remove %s", text.Word(name))
	}
	return found, nil
}

func links(s *settings.Settings) ([]*release.Located, error) {
	all, err := s.Links()
	var found []*release.Located
	for _, link := range all {
		linked := &release.Located{
			Name:    link.Name,
			Version: versionIn(link.Root),
			Root:    link.Root,
			Source:  release.FromLink,
		}
		found = append(found, linked)
	}
	return found, err
}

// versionIn is empty for a folder that does not load, which is still listed so that its link can be seen.
func versionIn(dir string) string {
	p, err := plugin.Open(dir)
	if err != nil {
		return ""
	}
	m, err := p.Manifest()
	if err != nil {
		return ""
	}
	return m.Version
}
