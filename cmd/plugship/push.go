package main

import (
	"cmp"
	"context"
	"errors"
	"path"
	"path/filepath"
	"strings"

	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/ref"
)

func (a *app) pushCommand() *cobra.Command {
	var opts plugship.PushOptions
	var all bool
	var exclude []string
	var source, revision string
	cmd := &cobra.Command{
		Use:   "push DIR REF",
		Short: "Pack, sign and publish a plugin, or with --all each one in a folder",
		Long: `Push publishes under the reference's tag, else the plugin's version, else latest.
A version never changes: the same content again only adds a missing signature.

With --all, REF is a prefix, and each plugin found in DIR goes to REF/NAME.`,
		Example: `  plugship push ./reviewer ghcr.io/acme/reviewer --key cosign.key
  plugship push ./reviewer oci:./store//reviewer --key cosign.key
  plugship push --all . ghcr.io/acme --keyless`,
		Args: cobra.ExactArgs(2),
	}
	options := a.planFlags(cmd)
	signer := a.signingFlags(cmd)
	packFlags(cmd, &opts.Version, &opts.PlainImage)
	flags := cmd.Flags()
	flags.BoolVar(&all, "all", false, "publish every plugin in DIR")
	excludeFlag(cmd, &exclude)
	flags.StringSliceVar(&opts.Tags, "tag", nil, "also set this `tag`")
	flags.BoolVar(&opts.Force, "force", false, "replace a version that is there with other content")
	flags.BoolVar(&opts.DryRun, "dry-run", false, "only say what would happen")
	flags.StringVar(&source, "source", "", "record the `URL` of the source repository")
	flags.StringVar(&revision, "revision", "", "record the source `commit`")
	cmd.RunE = a.withClient(func(ctx context.Context, client *plugship.Client, args []string) error {
		if len(exclude) > 0 && !all {
			return excludeWithoutAll()
		}
		parse := ref.Parse
		if all {
			parse = ref.ParsePrefix
		}
		to, err := parse(args[1])
		if err != nil {
			return err
		}
		opts.Annotations = map[string]string{
			oci.AnnotationSource:   source,
			oci.AnnotationRevision: revision,
		}
		// The key is opened first, so that it unlocks while the plugin is planned, packed and uploaded.
		var isUnsigned bool
		if opts.Signer, isUnsigned, err = signerUnlessDryKeyless(ctx, client, cmd, signer, opts.DryRun); err != nil {
			return err
		}
		job := pushJob{dir: args[0], to: args[1], planning: options(client.Cache().Dir, to.Layout), opts: opts}
		if all {
			err = a.pushAll(ctx, client, job, exclude)
		} else {
			err = a.pushOne(ctx, client, job)
		}
		if err != nil {
			return err
		}
		if isUnsigned {
			a.warnf("this push is unsigned, and pull refuses what has no signature; sign with --key or --keyless")
		}
		return nil
	})
	return cmd
}

// A pushJob is what the arguments and flags of push ask for.
type pushJob struct {
	dir      string
	to       string // a reference, or with --all a prefix
	planning plan.Options
	opts     plugship.PushOptions
}

func (a *app) pushOne(ctx context.Context, client *plugship.Client, job pushJob) error {
	p, err := a.buildPlan(ctx, job.dir, job.planning)
	if err != nil {
		return err
	}
	pushed, err := client.Push(ctx, p, job.to, job.opts)
	if err != nil {
		return err
	}
	return a.published(pushed, job.opts.DryRun)
}

func (a *app) pushAll(ctx context.Context, client *plugship.Client, job pushJob, exclude []string) error {
	plans, skipped, err := plugship.PlanAll(ctx, job.dir, exclude, job.planning)
	for _, s := range skipped {
		a.notef("skipped %s: %s", s.Path, s.Reason)
	}
	if err != nil {
		return err
	}
	for _, p := range plans {
		a.showNotes(p.Notes)
		if len(p.Findings) > 0 {
			a.warnf("%s has %s; see them: plugship validate %s",
				filepath.Base(p.Root), text.Count(len(p.Findings), "warning"), text.Word(p.Root))
		}
	}
	all, failed := client.PushAll(ctx, plans, job.to, job.opts)
	if all == nil {
		return failed
	}
	for _, pushed := range all {
		a.notePushed(pushed, job.opts.DryRun)
	}
	printErr := result(a, all, func() {
		for _, pushed := range all {
			if pushed.Error == "" {
				a.printf("%s", pushed.Reference)
			}
		}
	})
	return errors.Join(failed, printErr)
}

func (a *app) published(pushed *plugship.Pushed, dryRun bool) error {
	a.notePushed(pushed, dryRun)
	return result(a, pushed, func() { a.printf("%s", pushed.Reference) })
}

func (a *app) notePushed(pushed *plugship.Pushed, dryRun bool) {
	details := []string{status(pushed.Status, dryRun)}
	if len(pushed.Tags) > 0 && pushed.Status == plugship.Published {
		uploaded := "uploaded"
		if dryRun {
			uploaded = "to upload"
		}
		details = append(details, "as "+strings.Join(pushed.Tags, ", "), text.Size(pushed.Uploaded)+" "+uploaded)
	}
	if pushed.ReplacedExistingPlugin && pushed.Status == plugship.Published {
		details = append(details, "replacing an existing plugin")
	}
	repository, _, _ := strings.Cut(pushed.Reference, "@sha256:")
	name := cmp.Or(pushed.Name, path.Base(repository))
	a.notef("%s%s: %s", would(dryRun), release(name, pushed.Version), strings.Join(details, ", "))
	a.warnRemoved(pushed.RemovedSignatures)
	a.showNotes(pushed.Notes)
}

func (a *app) warnRemoved(signatures []string) {
	for _, signature := range signatures {
		a.warnf("signature %s was for what is replaced, and no longer applies", signature)
	}
}
