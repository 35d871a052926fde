package plugin

import (
	"cmp"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/text"
)

const skillFile = "SKILL.md"

// A Skill is one folder with a SKILL.md.
type Skill struct {
	Name string // of its folder, or for a skill that is the whole plugin, the plugin's
	Dir  string // slash-separated, from the plugin's root

	plugin   *Plugin
	document func() (*SkillDocument, error)
}

// A SkillDocument is the text of a SKILL.md.
type SkillDocument struct {
	Name        string // as its frontmatter gives it, if that can be read
	Description string // likewise
	Source      string // all of it, without a byte-order mark
	Frontmatter string // the raw text between the --- lines
	Body        string // what follows them
}

// Skills lists the skills of the layout that names the plugin. No SKILL.md is
// read, so a skill that breaks the rules is listed too: see [Skill.Issues].
func (p *Plugin) Skills() ([]*Skill, error) {
	skills, err := p.skills()
	return slices.Clone(skills), err
}

// Skill finds a skill by its exact name: one of [Plugin.Skills], or else any that is among
// [Plugin.Components]. A miss lists the names that there are.
func (p *Plugin) Skill(name string) (*Skill, error) {
	skills, err := p.skills()
	if err != nil {
		return nil, err
	}
	hasName := func(skill *Skill) bool { return skill.Name == name }
	if !slices.ContainsFunc(skills, hasName) {
		skills = p.allSkills()
	}
	if at := slices.IndexFunc(skills, hasName); at >= 0 {
		return skills[at], nil
	}
	var names []string
	for _, skill := range skills {
		names = append(names, skill.Name)
	}
	return nil, noSuch("skill", name, names)
}

// allSkills gives the skills that any client loads.
func (p *Plugin) allSkills() (skills []*Skill) {
	components, _ := p.Components()
	for _, c := range components {
		if c.Kind == KindSkill {
			skill := p.newSkill(path.Dir(c.File))
			skill.Name = c.Name
			skills = append(skills, skill)
		}
	}
	return skills
}

func noSuch(kind, name string, names []string) error {
	available := cmp.Or(strings.Join(names, ", "), "none")
	return fault.New(ErrNotFound, "the plugin has no %s %q; it has: %s", kind, name, text.Line(available))
}

func (p *Plugin) findSkills() ([]*Skill, error) {
	m, err := p.Manifest()
	if err != nil {
		return nil, err
	}
	return p.readParts(m).skills, nil
}

// skillsIn finds the skills directly under dir.
func (p *Plugin) skillsIn(dir string) (skills []*Skill) {
	entries, _ := fs.ReadDir(p.fsys, dir)
	for _, entry := range entries {
		if folder := path.Join(dir, entry.Name()); p.isSkill(folder) {
			skills = append(skills, p.newSkill(folder))
		}
	}
	return skills
}

// isSkill reads the folder, since the name must be exact even where the file system ignores case.
func (p *Plugin) isSkill(dir string) bool {
	entries, _ := fs.ReadDir(p.fsys, dir)
	hasExactName := slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == skillFile })
	return hasExactName && p.isFile(path.Join(dir, skillFile))
}

func (p *Plugin) newSkill(dir string) *Skill {
	s := &Skill{Name: filepath.Base(p.Path(dir)), Dir: dir, plugin: p}
	s.document = sync.OnceValues(s.readDocument)
	return s
}

// Path gives the skill's folder on disk.
func (s *Skill) Path() string { return s.plugin.Path(s.Dir) }

// Files lists the skill's files, sorted, as slash-separated paths from its folder.
func (s *Skill) Files() ([]string, error) {
	files, err := listFiles(s.plugin.fsys, s.Dir)
	for i, file := range files {
		files[i] = strings.TrimPrefix(file, s.Dir+"/")
	}
	return files, err
}

// File gives the place on disk of one of the skill's [Skill.Files].
func (s *Skill) File(name string) (string, error) {
	file := path.Join(s.Dir, name)
	staysInSkill := fs.ValidPath(path.Clean(name))
	if !staysInSkill || !s.plugin.isFile(file) {
		return "", fault.New(ErrNotFound, "skill %q has no file %q", s.Name, name)
	}
	return s.plugin.Path(file), nil
}

// Document reads SKILL.md, once. It checks the encoding and the --- lines, not the YAML between them.
func (s *Skill) Document() (*SkillDocument, error) { return s.document() }

func (s *Skill) file() string { return path.Join(s.Dir, skillFile) }

var frontmatter = lazy.Regexp(`(?ms)\A---[ \t]*\r?\n(.*?)^---[ \t]*(?:\r?\n|\z)`)

// readDocument fails only with a [*ValidationError].
func (s *Skill) readDocument() (*SkillDocument, error) {
	content, unreadable := readText(s.plugin.fsys, s.file(), "skill-frontmatter")
	if unreadable != nil {
		return nil, Findings{*unreadable}.Err(true)
	}
	source := string(content)
	match := frontmatter().FindStringSubmatch(source)
	if match == nil {
		return nil, Findings{{
			Level:   Error,
			Rule:    "skill-frontmatter",
			File:    s.file(),
			Line:    1,
			Message: "has no frontmatter between two --- lines, so Codex and Copilot drop the skill",
			Fix:     "start the file with ---, a name, a description and ---",
			Clients: []string{"codex", "copilot"},
		}}.Err(true)
	}
	// A fault in the YAML is for Issues to report.
	data, _ := parseYAML(match[1])
	header := value{data: data}
	return &SkillDocument{
		Name:        header.get("name").text(),
		Description: strings.TrimSpace(header.get("description").text()),
		Source:      source,
		Frontmatter: match[1],
		Body:        source[len(match[0]):],
	}, nil
}
