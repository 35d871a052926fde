package remote

import (
	"context"
	"fmt"
	"sync"

	oras "oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"

	"github.com/plugship/plugship/ref"
)

// A Login is a user name with its password or token.
type Login struct{ Username, Password string }

func (l Login) credential() auth.Credential {
	return auth.Credential{Username: l.Username, Password: l.Password}
}

// dockerStore keeps a password in config.json only where no helper is set or installed, as Docker does.
func dockerStore() (*credentials.DynamicStore, error) {
	opts := credentials.StoreOptions{AllowPlaintextPut: true, DetectDefaultNativeStore: true}
	store, err := credentials.NewStoreFromDocker(opts)
	if err != nil {
		return nil, fmt.Errorf("reading Docker's credentials: %w", err)
	}
	return store, nil
}

// credentialsFrom reads Docker's settings only once a registry asks, and runs a helper once for each host.
// The lock is held while the helper runs, so requests that are challenged together share its one answer.
func credentialsFrom(logins map[string]Login) auth.CredentialFunc {
	var mu sync.Mutex
	known := map[string]auth.Credential{}
	for host, login := range logins {
		known[ref.Host(host)] = login.credential()
	}
	return func(ctx context.Context, host string) (auth.Credential, error) {
		mu.Lock()
		defer mu.Unlock()
		if credential, ok := known[ref.Host(host)]; ok {
			return credential, nil
		}
		store, err := dockerStore()
		if err != nil {
			return auth.EmptyCredential, err
		}
		credential, err := credentials.Credential(store)(ctx, host)
		if err != nil {
			config := store.ConfigPath()
			//nolint:staticcheck // The message starts with a capital because Docker is a name.
			return credential, fmt.Errorf("Docker's credentials for %s, set up in %s: %w", host, config, err)
		}
		known[ref.Host(host)] = credential
		return credential, nil
	}
}

// Login checks a login with the registry, and stores it as Docker would. It gives the path of Docker's settings.
func (c *Client) Login(ctx context.Context, host string, login Login) (string, error) {
	prefix, err := ref.ParsePrefix(host)
	if err != nil {
		return "", err
	}
	store, err := dockerStore()
	if err != nil {
		return "", err
	}
	registry, err := oras.NewRegistry(prefix.Registry)
	if err != nil {
		return "", err
	}
	registry.Client, err = c.auth()
	if err != nil {
		return "", err
	}
	registry.PlainHTTP = c.plainHTTP(prefix.Registry)
	err = retry(ctx, func() error { return credentials.Login(ctx, store, registry, login.credential()) })
	return store.ConfigPath(), explain(prefix, registry.PlainHTTP, err)
}

// Logout removes the stored login for a registry.
func Logout(ctx context.Context, host string) error {
	prefix, err := ref.ParsePrefix(host)
	if err != nil {
		return err
	}
	store, err := dockerStore()
	if err != nil {
		return err
	}
	return credentials.Logout(ctx, store, prefix.Registry)
}
