package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/sigstore/sigstore/pkg/oauthflow"
	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/verify"
)

// A keyFunc gives the key to sign with, which is nil if none is asked for.
type keyFunc func(context.Context, *plugship.Client) (*verify.Key, error)

// signingFlags adds the flags that say how to sign. Call the function that it returns once they are parsed.
func (a *app) signingFlags(cmd *cobra.Command) keyFunc {
	var key string
	var keyless bool
	var opts verify.KeylessOptions
	flags := cmd.Flags()
	flags.StringVar(&key, "key", "", "sign with this private key: a `file`, env://VARIABLE or a KMS reference")
	flags.BoolVar(&keyless, "keyless", false, "sign as an OIDC identity, which is written to Sigstore's log")
	flags.StringVar(&opts.Token, "identity-token", "", "the OIDC `token` for --keyless, or a file that holds it")
	flags.StringVar(&opts.SigningConfig, "signing-config", "",
		"a `file` that names a private Sigstore's services, for --keyless")
	a.rootFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("key", "keyless")
	return func(ctx context.Context, client *plugship.Client) (*verify.Key, error) {
		hasKeylessOptions := opts.Token != "" || opts.SigningConfig != ""
		switch {
		case hasKeylessOptions && !keyless:
			return nil, fault.New(fault.Usage, "--identity-token and --signing-config go with --keyless")
		case key == "" && flags.Changed("key"):
			return nil, fault.New(fault.Usage, "--key is empty; name a key, or leave the flag out to publish unsigned")
		case key != "":
			return verify.OpenKey(ctx, key, a.keyPassword(ctx, false))
		case keyless:
			return a.keylessKey(ctx, client, opts)
		}
		return nil, nil
	}
}

// signerUnlessDryKeyless asks Sigstore for nothing in a dry run. IsUnsigned says whether no signing was asked for.
func signerUnlessDryKeyless(
	ctx context.Context, client *plugship.Client, cmd *cobra.Command, signer keyFunc, dryRun bool,
) (key *verify.Key, isUnsigned bool, err error) {
	if keyless, _ := cmd.Flags().GetBool("keyless"); keyless && dryRun {
		return nil, false, nil
	}
	key, err = signer(ctx, client)
	return key, key == nil, err
}

func (a *app) keylessKey(
	ctx context.Context, client *plugship.Client, opts verify.KeylessOptions,
) (*verify.Key, error) {
	if a.options.Offline {
		return nil, fault.New(fault.Usage, "keyless signing needs Sigstore's services, which cannot be reached offline")
	}
	// The flag holds either the token itself or the name of a file.
	if token, err := text.ReadFile(opts.Token); err == nil {
		opts.Token = strings.TrimSpace(string(token))
	}
	if isTerminal(a.stdin) {
		opts.Browser = a.browserLogin
	}
	root, err := client.RootOptions()
	if err != nil {
		return nil, err
	}
	opts.Root = root
	return verify.Keyless(ctx, opts)
}

func (a *app) browserLogin(issuer string) (string, error) {
	getter := *oauthflow.DefaultIDTokenGetter
	getter.Input = a.stdin
	getter.Output = a.stderr
	token, err := oauthflow.OIDConnect(issuer, "sigstore", "", "", &getter)
	if err != nil {
		return "", fmt.Errorf("logging in at %s: %w", issuer, err)
	}
	return token.RawString, nil
}
