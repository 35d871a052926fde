package plugship

import (
	"context"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/remote"
)

// A Login is a Username with its Password or token.
type Login = remote.Login

// Login checks a login with the registry, and stores it as Docker would. It gives the path of Docker's settings.
func (c *Client) Login(ctx context.Context, host string, login Login) (string, error) {
	if c.machine.Remote.Offline {
		return "", fault.New(fault.Usage, "a login is checked with the registry, which cannot be reached offline")
	}
	return c.machine.Remote.Login(ctx, host, login)
}

// Logout removes the stored login for a registry.
func Logout(ctx context.Context, host string) error { return remote.Logout(ctx, host) }
