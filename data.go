package plugship

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/jsonfile"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/plugin"
)

// A shelf is a folder of records in the data folder, which outlives the cache.
type shelf[T any] struct{ data, name string }

func (s shelf[T]) path(key string) string {
	return filepath.Join(s.data, s.name, jsonfile.Key(key)+".json")
}

// get gives nil if there is no such record.
func (s shelf[T]) get(key string) (*T, error) {
	value, err := jsonfile.Read[T](s.path(key))
	if s.data == "" || errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return &value, err
}

func (s shelf[T]) put(key string, value T) error {
	if s.data == "" {
		return errHomeless
	}
	return jsonfile.Write(s.path(key), value, atomicfile.Options{})
}

func (s shelf[T]) all() (values []T, _ error) {
	entries, err := os.ReadDir(filepath.Join(s.data, s.name))
	if s.data == "" || errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".json" {
			value, unread := jsonfile.Read[T](filepath.Join(s.data, s.name, entry.Name()))
			values, err = append(values, value), cmp.Or(err, unread)
		}
	}
	return values, err
}

// DataDir is the persistent folder of a plugin's MCP servers. It goes by repository,
// so it survives an update, and a plugin of the same name from elsewhere cannot read it.
func (c *Client) DataDir(found *Located) (string, error) {
	if c.opts.DataDir == "" {
		return "", errHomeless
	}
	return filepath.Join(c.opts.DataDir, "plugins", jsonfile.Key(cmp.Or(found.Repository, found.Root))), nil
}

type link struct {
	Name string `json:"name"`
	Root string `json:"root"`
}

func (c *Client) linkShelf() shelf[link] { return shelf[link]{c.opts.DataDir, "links"} }

// Link makes [Client.Locate] give the authored folder for the plugin's name, until [Client.Unlink].
// The folder is a plugin's, or a Python project's that names one.
func (c *Client) Link(dir string) (*Located, error) {
	root, err := plan.Root(dir)
	if err != nil {
		return nil, err
	}
	p, err := plugin.Load(root, plugin.LoadOptions{})
	if err != nil {
		return nil, err
	}
	found, err := local(p, FromLink)
	if err != nil {
		return nil, err
	}
	return found, c.linkShelf().put(found.Name, link{found.Name, found.Root})
}

// Unlink removes the link of that name, or the links to that folder, and gives their names.
func (c *Client) Unlink(nameOrDir string) (names []string, _ error) {
	links, err := c.linkShelf().all()
	root, gone := plan.Root(nameOrDir)
	if gone != nil {
		root, _ = portable.Resolve(nameOrDir)
	}
	for _, l := range links {
		if l.Name == nameOrDir || l.Root == root {
			names, err = append(names, l.Name), errors.Join(err, os.Remove(c.linkShelf().path(l.Name)))
		}
	}
	if len(names) == 0 && err == nil {
		err = fault.New(fault.NotFound, "%s is not linked; see what is: plugship list", nameOrDir)
	}
	return names, err
}

// linked gives nil if the name has no link.
func (c *Client) linked(name string) (*Located, error) {
	l, err := c.linkShelf().get(name)
	if l == nil || err != nil {
		return nil, err
	}
	p, err := plugin.Load(l.Root, plugin.LoadOptions{})
	if err != nil {
		return nil, fmt.Errorf("%s is linked to a folder that does not load: %w\n  to drop the link: plugship link --remove %s", name, err, text.Word(name))
	}
	return local(p, FromLink)
}

func (c *Client) links() (all []*Located, _ error) {
	links, err := c.linkShelf().all()
	for _, l := range links {
		found := &Located{Name: l.Name, Root: l.Root, Source: FromLink}
		if p, err := plugin.Open(l.Root); err == nil {
			if m, err := p.Manifest(); err == nil {
				found.Version = m.Version
			}
		}
		all = append(all, found)
	}
	return all, err
}
