package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/artifact/wheel"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/ref"
)

func (a *app) attachCommand() *cobra.Command {
	var dir string
	var opts wheel.Options
	cmd := &cobra.Command{
		Use:   "attach TARGET",
		Short: "Put a plugin into a wheel, a source distribution or a container image",
		Long: `Attach lets code and plugin share one release. It replaces an earlier plugin, and
lists the signatures that no longer apply. The input is replaced only once the
whole output exists.`,
		Example: `  plugship attach dist/demo-1.0.0-py3-none-any.whl
  plugship attach dist/demo-1.0.0.tar.gz --output-dir attached
  plugship attach ghcr.io/acme/server:2.1.0 --project ./plugin --key cosign.key`,
		Args: cobra.ExactArgs(1),
	}
	options := a.planFlags(cmd)
	signer := a.signingFlags(cmd)
	cmd.Flags().StringVar(&dir, "project", ".", "the plugin's `folder`, or its Python project's")
	cmd.Flags().StringVar(&opts.OutputDir, "output-dir", "", "write the file to this `folder`, and leave the input")
	cmd.RunE = a.withClient(func(ctx context.Context, client *plugship.Client, args []string) error {
		target := args[0]
		isFile := wheel.IsDistribution(target)
		image, parseErr := ref.Parse(target)
		asksToSign := cmd.Flags().Changed("key") || cmd.Flags().Changed("keyless")
		switch {
		case isFile && asksToSign:
			return fault.New(fault.Usage, "only an image is signed here; sign a wheel as you publish it")
		case !isFile && parseErr != nil:
			return fault.New(fault.Usage, "%s is not a .whl, a .tar.gz or an image: %w", target, parseErr)
		case !isFile && opts.OutputDir != "":
			return fault.New(fault.Usage, "--output-dir is for files; an image stays in its repository")
		}
		never := []string{client.Cache().Dir, image.Layout}
		if isFile {
			never = append(never, wheel.Outputs(target, opts)...)
		}
		key, err := signer(ctx, client)
		if err != nil {
			return err
		}
		p, err := a.buildPlan(ctx, dir, options(never...))
		if err != nil {
			return err
		}
		if isFile {
			return a.attachFile(ctx, target, p, opts)
		}
		pushed, err := client.Attach(ctx, p, target, plugship.AttachOptions{Signer: key})
		if err != nil {
			return err
		}
		if key == nil && pushed.Status != plugship.Unchanged {
			a.warnf("the new digest is unsigned; sign it: plugship sign %s --key cosign.key",
				text.Word(pushed.Reference))
		}
		return a.published(pushed, false)
	})
	return cmd
}

func (a *app) attachFile(ctx context.Context, path string, p *plan.Plan, opts wheel.Options) error {
	attached, err := wheel.Attach(ctx, path, p, opts)
	if err != nil {
		return err
	}
	if attached.Replaced {
		a.notef("replaced an existing plugin")
	}
	a.warnRemoved(attached.RemovedSignatures)
	return result(a, attached, func() { a.printf("%s", attached.Output) })
}
