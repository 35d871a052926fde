package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/verify"
)

// signerFlags name whom to trust.
type signerFlags struct {
	keys []string
	verify.Signer
}

func (f *signerFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.keys, "key", nil, "trust this public key: a `file` or a KMS reference")
	flags.StringVar(&f.Identity, "identity", "", "trust exactly this keyless `identity`, with --issuer")
	flags.StringVar(&f.IdentityPattern, "identity-pattern", "",
		"trust identities that this `regexp` matches whole, with --issuer")
	flags.StringVar(&f.Issuer, "issuer", "", "the identity's OIDC issuer, as a `URL`")
	flags.StringVar(&f.GitHub, "github", "", "trust the workflows of this `OWNER/REPO` that run on a tag")
}

func (f *signerFlags) signers(ctx context.Context) ([]verify.Signer, error) {
	var signers []verify.Signer
	for _, key := range f.keys {
		signer, err := verify.PublicKey(ctx, key)
		if err != nil {
			return nil, err
		}
		signers = append(signers, signer)
	}
	if f.Signer == (verify.Signer{}) {
		return signers, nil
	}
	if _, err := f.Load(""); err != nil {
		return nil, fault.New(fault.Usage, "%w: give --identity or --identity-pattern with --issuer, or --github", err)
	}
	return append(signers, f.Signer), nil
}

// nameSigner gives the name, unless it is empty, to the one signer that the flags named.
func nameSigner(signers []verify.Signer, name string) error {
	if name == "" {
		return nil
	}
	if len(signers) != 1 {
		return fault.New(fault.Usage, "the name %q is for one signer, and %d are given", name, len(signers))
	}
	signers[0].Name = name
	return nil
}

// pullFlags adds the flags of a pull. Once they are parsed, the function that it returns gives the options.
func (a *app) pullFlags(cmd *cobra.Command) func(context.Context) (plugship.PullOptions, error) {
	var opts plugship.PullOptions
	var trusted signerFlags
	trusted.add(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&opts.AllowUnsigned, "allow-unsigned", false,
		"accept a plugin without checking who made it, unless a rule forbids that")
	flags.StringVar(&opts.Name, "name", "", "the `plugin` that is expected, where the repository is named otherwise")
	flags.BoolVar(&opts.AllowDowngrade, "allow-downgrade", false,
		"let a range or a moving tag go back to an older version")
	a.fetchFlags(cmd)
	return func(ctx context.Context) (plugship.PullOptions, error) {
		signers, err := trusted.signers(ctx)
		if err != nil {
			return opts, err
		}
		if opts.AllowUnsigned && len(signers) > 0 {
			return opts, fault.New(fault.Usage, "--allow-unsigned contradicts naming a signer; give one or the other")
		}
		opts.Signers = signers
		return opts, nil
	}
}
