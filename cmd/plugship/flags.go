package main

import (
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/ref"
)

func (a *app) globalFlags(flags *pflag.FlagSet) {
	registry := &a.options.Registry
	flags.BoolVar(&a.json, "json", false, "print the result as one JSON document")
	flags.StringVar(&a.options.CacheDir, "cache", "",
		"cache `folder` (default $PLUGSHIP_CACHE, else the user's cache folder)")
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
	// A progress bar would garble the log, so there is only ever one of the two.
	switch {
	case a.debug:
		handler := slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelDebug})
		a.options.Registry.Log = slog.New(handler)
	case isTerminal(os.Stderr):
		a.options.Progress = &a.progress
	}
	logins, err := environmentLogins()
	if err != nil {
		return err
	}
	a.options.Registry.Logins = logins
	return nil
}

// environmentLogins gives the login that the PLUGSHIP_ variables hold, if there is one, by its host.
func environmentLogins() (map[string]plugship.Login, error) {
	login := plugship.Login{Username: os.Getenv("PLUGSHIP_USERNAME"), Password: os.Getenv("PLUGSHIP_PASSWORD")}
	if login.Password == "" {
		return nil, nil
	}
	host, err := ref.ParsePrefix(os.Getenv("PLUGSHIP_REGISTRY"))
	namesHost := err == nil && host.Registry != ""
	if !namesHost || login.Username == "" {
		return nil, fault.New(fault.Usage,
			"PLUGSHIP_PASSWORD needs PLUGSHIP_USERNAME, and PLUGSHIP_REGISTRY to name the one host that may see it")
	}
	return map[string]plugship.Login{host.Registry: login}, nil
}

func (a *app) limitFlags(cmd *cobra.Command) {
	cmd.Flags().Var((*byteSize)(&a.options.Limits.MaxSize), "max-size",
		"the most that a plugin may hold, unpacked (default 4GiB)")
	cmd.Flags().IntVar(&a.options.Limits.MaxFiles, "max-files", 0,
		"the most files that a plugin may have (default 100000)")
}

func (a *app) rootFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.options.TrustedRoot, "trusted-root", "",
		"a Sigstore trusted_root.json `file`, where none is installed")
}

func (a *app) mirrorFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.options.Mirror, "mirror", "",
		"read from this registry `prefix`, layout or bundle, under the original names")
}

// fetchFlags are for every command that fetches a plugin.
func (a *app) fetchFlags(cmd *cobra.Command) {
	a.mirrorFlag(cmd)
	a.rootFlag(cmd)
	a.limitFlags(cmd)
}

func excludeFlag(cmd *cobra.Command, exclude *[]string) {
	cmd.Flags().StringArrayVar(exclude, "exclude", nil, "with --all, leave out the plugins at or under this `glob`")
}

func excludeWithoutAll() error {
	return fault.New(fault.Usage,
		"--exclude leaves out whole plugins, and goes with --all; to leave out files, use --ignore or .plugshipignore")
}

// planFlags adds the flags that choose a plugin's files. Once they are parsed, the function
// that it returns gives the options, with the paths that must never ship.
func (a *app) planFlags(cmd *cobra.Command) func(never ...string) plan.Options {
	var opts plan.Options
	fileFlags(cmd, &opts)
	cmd.Flags().StringArrayVar(&opts.AllowSecrets, "allow-secret", nil,
		"ship this `file` although it looks like a secret")
	cmd.Flags().StringSliceVar(&opts.Mute, "mute", nil, "drop the warnings of this `rule`")
	cmd.Flags().BoolVar(&opts.Strict, "strict", false, "treat warnings as errors")
	a.limitFlags(cmd)
	return func(never ...string) plan.Options {
		opts.Never = never
		opts.Limits = a.options.Limits
		return opts
	}
}

// fileFlags are for every command that sees a folder as it would ship.
func fileFlags(cmd *cobra.Command, opts *plan.Options) {
	cmd.Flags().StringArrayVar(&opts.Include, "include", nil,
		"also ship what this `glob` matches, even if it is ignored")
	cmd.Flags().StringArrayVar(&opts.Ignore, "ignore", nil,
		"leave out what this `glob` matches, as a line of .plugshipignore would")
	cmd.Flags().BoolVar(&opts.Minimal, "minimal", false, "start from the manifest and the components of its layout")
}
