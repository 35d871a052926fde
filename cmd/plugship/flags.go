package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sigstore/sigstore/pkg/oauthflow"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

func (a *app) globalFlags(flags *pflag.FlagSet) {
	registry := &a.options.Registry
	flags.BoolVar(&a.json, "json", false, "print the result as one JSON document")
	flags.StringVar(&a.options.CacheDir, "cache", "", "cache `folder` (default $PLUGSHIP_CACHE, else the user's cache folder)")
	flags.BoolVar(&a.options.Offline, "offline", false, "open no connection: use the cache, layouts and bundles")
	flags.BoolVar(&registry.PlainHTTP, "plain-http", false, "use HTTP for every registry, not only on loopback")
	flags.StringVar(&registry.CAFile, "ca-file", "", "also trust the certificate authorities in this PEM `file`")
	flags.StringVar(&registry.CertFile, "cert-file", "", "client certificate, as a PEM `file`")
	flags.StringVar(&registry.KeyFile, "key-file", "", "the client certificate's key, as a PEM `file`")
	flags.DurationVar(&registry.Timeout, "timeout", 0, "how long a registry may stay silent (default 30s)")
	flags.BoolVar(&a.debug, "debug", false, "log each request to stderr, without secrets")
}

// completeOptions adds what comes from the environment and the terminal.
func (a *app) completeOptions() error {
	a.options.Notify = a.notify
	if a.debug {
		a.options.Registry.Log = slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelDebug}))
	} else if isTerminal(os.Stderr) {
		a.options.Progress = &a.progress
	}
	login := plugship.Login{Username: os.Getenv("PLUGSHIP_USERNAME"), Password: os.Getenv("PLUGSHIP_PASSWORD")}
	if login.Password == "" {
		return nil
	}
	host, err := ref.ParsePrefix(os.Getenv("PLUGSHIP_REGISTRY"))
	if err != nil || host.Registry == "" || login.Username == "" {
		return fault.New(fault.Usage, "PLUGSHIP_PASSWORD needs PLUGSHIP_USERNAME, and PLUGSHIP_REGISTRY to name the one host that may see it")
	}
	a.options.Registry.Logins = map[string]plugship.Login{host.Registry: login}
	return nil
}

// byteSize is a flag such as 500MB or 8GiB.
type byteSize int64

var sizeForm = lazy.Regexp(`(?i)^\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?))?b?\s*$`)

func (s *byteSize) Set(value string) error {
	parts := sizeForm().FindStringSubmatch(value)
	if parts == nil {
		return errors.New("write a size such as 500MB or 8GiB")
	}
	size, _ := strconv.ParseFloat(parts[1], 64)
	if unit := 1000.0; parts[2] != "" {
		if parts[3] != "" {
			unit = 1024
		}
		size *= math.Pow(unit, float64(1+strings.Index("kmgt", strings.ToLower(parts[2]))))
	}
	if size < 1 || size > 1<<50 {
		return errors.New("it must be between 1 byte and 1 PiB")
	}
	*s = byteSize(size)
	return nil
}

func (s *byteSize) String() string { return strconv.FormatInt(int64(*s), 10) }
func (*byteSize) Type() string     { return "size" }

func (a *app) limitFlags(cmd *cobra.Command) {
	cmd.Flags().Var((*byteSize)(&a.options.Limits.MaxSize), "max-size", "the most that a plugin may hold, unpacked (default 4GiB)")
	cmd.Flags().IntVar(&a.options.Limits.MaxFiles, "max-files", 0, "the most files that a plugin may have (default 100000)")
}

func (a *app) rootFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.options.TrustedRoot, "trusted-root", "", "a Sigstore trusted_root.json `file`, where none is installed")
}

func (a *app) mirrorFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.options.Mirror, "mirror", "", "read from this registry `prefix`, layout or bundle, under the original names")
}

// fetchFlags are for every command that fetches a plugin.
func (a *app) fetchFlags(cmd *cobra.Command) {
	a.mirrorFlag(cmd)
	a.rootFlag(cmd)
	a.limitFlags(cmd)
}

// planFlags gives the options, once the flags are parsed.
func (a *app) planFlags(cmd *cobra.Command) func(never ...string) plan.Options {
	var opts plan.Options
	cmd.Flags().StringArrayVar(&opts.Include, "include", nil, "also ship what this `glob` matches, even if it is ignored")
	cmd.Flags().BoolVar(&opts.Minimal, "minimal", false, "start from the manifest, skills/ and mcp.json")
	cmd.Flags().StringArrayVar(&opts.AllowSecrets, "allow-secret", nil, "ship this `file` although it looks like a secret")
	cmd.Flags().BoolVar(&opts.Strict, "strict", false, "treat warnings as errors")
	a.limitFlags(cmd)
	return func(never ...string) plan.Options {
		opts.Never, opts.Limits = never, a.options.Limits
		return opts
	}
}

// signerFlags name whom to trust.
type signerFlags struct {
	keys []string
	verify.Signer
}

func (f *signerFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.keys, "key", nil, "trust this public key: a `file` or a KMS reference")
	flags.StringVar(&f.Identity, "identity", "", "trust exactly this keyless `identity`, with --issuer")
	flags.StringVar(&f.IdentityPattern, "identity-pattern", "", "trust identities that this `regexp` matches whole, with --issuer")
	flags.StringVar(&f.Issuer, "issuer", "", "the identity's OIDC issuer, as a `URL`")
	flags.StringVar(&f.GitHub, "github", "", "trust the workflows of this `OWNER/REPO` that run on a tag")
}

func (f *signerFlags) signers(ctx context.Context) (signers []verify.Signer, _ error) {
	for _, key := range f.keys {
		signer, err := verify.PublicKey(ctx, key)
		if err != nil {
			return nil, err
		}
		signers = append(signers, signer)
	}
	if f.Signer == (verify.Signer{}) {
		return signers, nil
	} else if _, err := f.Load(""); err != nil {
		return nil, fault.New(fault.Usage, "%w: give --identity or --identity-pattern with --issuer, or --github", err)
	}
	return append(signers, f.Signer), nil
}

// pullFlags gives the options, once the flags are parsed.
func (a *app) pullFlags(cmd *cobra.Command) func(context.Context) (plugship.PullOptions, error) {
	var opts plugship.PullOptions
	var trusted signerFlags
	trusted.add(cmd)
	cmd.Flags().BoolVar(&opts.AllowUnsigned, "allow-unsigned", false, "accept a plugin without checking who made it, unless a rule forbids that")
	cmd.Flags().StringVar(&opts.Name, "name", "", "the `plugin` that is expected, where the repository is named otherwise")
	cmd.Flags().BoolVar(&opts.AllowDowngrade, "allow-downgrade", false, "let a range or a moving tag go back to an older version")
	a.fetchFlags(cmd)
	return func(ctx context.Context) (_ plugship.PullOptions, err error) {
		if opts.Signers, err = trusted.signers(ctx); err == nil && opts.AllowUnsigned && len(opts.Signers) > 0 {
			err = fault.New(fault.Usage, "--allow-unsigned contradicts naming a signer; give one or the other")
		}
		return opts, err
	}
}

// signingFlags gives the key, which is nil if none is asked for.
func (a *app) signingFlags(cmd *cobra.Command) func(context.Context, *plugship.Client) (*verify.Key, error) {
	var key string
	var keyless bool
	var opts verify.KeylessOptions
	cmd.Flags().StringVar(&key, "key", "", "sign with this private key: a `file`, env://VARIABLE or a KMS reference")
	cmd.Flags().BoolVar(&keyless, "keyless", false, "sign as an OIDC identity, which is written to Sigstore's log")
	cmd.Flags().StringVar(&opts.Token, "identity-token", "", "the OIDC `token` for --keyless, or a file that holds it")
	cmd.Flags().StringVar(&opts.SigningConfig, "signing-config", "", "a `file` that names a private Sigstore's services, for --keyless")
	a.rootFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("key", "keyless")
	return func(ctx context.Context, client *plugship.Client) (_ *verify.Key, err error) {
		switch {
		case !keyless && opts.Token+opts.SigningConfig != "":
			return nil, fault.New(fault.Usage, "--identity-token and --signing-config go with --keyless")
		case key == "" && cmd.Flags().Changed("key"):
			return nil, fault.New(fault.Usage, "--key is empty; name a key, or leave the flag out to publish unsigned")
		case key != "":
			return verify.OpenKey(ctx, key, a.keyPassword(ctx, false))
		case !keyless:
			return nil, nil
		case a.options.Offline:
			return nil, fault.New(fault.Usage, "keyless signing needs Sigstore's services, which cannot be reached offline")
		}
		if token, err := text.ReadFile(opts.Token); err == nil {
			opts.Token = strings.TrimSpace(string(token))
		}
		if isTerminal(a.stdin) {
			opts.Browser = a.browserLogin
		}
		if opts.Root, err = client.RootOptions(); err != nil {
			return nil, err
		}
		return verify.Keyless(ctx, opts)
	}
}

func (a *app) browserLogin(issuer string) (string, error) {
	getter := *oauthflow.DefaultIDTokenGetter
	getter.Input, getter.Output = a.stdin, a.stderr
	token, err := oauthflow.OIDConnect(issuer, "sigstore", "", "", &getter)
	if err != nil {
		return "", fmt.Errorf("logging in at %s: %w", issuer, err)
	}
	return token.RawString, nil
}

func projectFlags(cmd *cobra.Command, opts *plugship.ProjectOptions) {
	cmd.Flags().BoolVar(&opts.Global, "global", false, "use the user's own list, in place of the project's")
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "only show what would change")
	cmd.PreRun = func(*cobra.Command, []string) { opts.Launcher = launcher() }
}

// launcher prefers this program's place on PATH, which outlasts an upgrade, to the file that a link there points to.
func launcher() string {
	self, _ := os.Executable()
	onPath, _ := exec.LookPath("plugship")
	running, _ := os.Stat(self)
	if found, err := os.Stat(onPath); err == nil && os.SameFile(running, found) && filepath.IsAbs(onPath) {
		return onPath
	}
	return self
}

func folder(args []string) string { return cmp.Or(append(args, ".")...) }

// completePlugins offers the names of what is cached or linked.
func (a *app) completePlugins(*cobra.Command, []string, string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	if client, err := plugship.New(a.options); err == nil {
		all, _ := client.List()
		for _, found := range all {
			names = append(names, text.Line(found.Name))
		}
	}
	return slices.Compact(names), cobra.ShellCompDirectiveDefault
}
