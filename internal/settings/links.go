package settings

import (
	"os"

	"github.com/plugship/plugship/internal/atomicfile"
)

// A Link makes a plugin's name stand for the folder that its author is working in.
type Link struct {
	Name string `json:"name"`
	Root string `json:"root"`
}

func (s *Settings) links() shelf[Link] { return shelf[Link]{s.Data, "links"} }

// Link gives the link of that name, which is zero if there is none.
func (s *Settings) Link(name string) (Link, error) { return s.links().get(name) }

// Links gives every link.
func (s *Settings) Links() ([]Link, error) { return s.links().all() }

// AddLink stores a link, in place of any of the same name.
func (s *Settings) AddLink(link Link) error {
	return s.links().put(link.Name, link, atomicfile.Options{})
}

// RemoveLink deletes the link of that name.
func (s *Settings) RemoveLink(name string) error { return os.Remove(s.links().path(name)) }
