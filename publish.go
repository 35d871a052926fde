package plugship

import (
	"context"

	"github.com/plugship/plugship/internal/publish"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/plugin"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// PushOptions adjust [Client.Push]. The zero value publishes unsigned, and never replaces a version.
type PushOptions = publish.PushOptions

// Pushed is the result of publishing one plugin: its Reference, Digest, Tags, Status and Signature.
type Pushed = publish.Pushed

// Push packs a plan and publishes it. With no tag in the reference it uses the plugin's
// version, else latest. A signed push never exposes an unsigned tag, and signs only the
// manifest that it packed. Pushing the same again only adds a missing signature.
func (c *Client) Push(ctx context.Context, p *plan.Plan, reference string, opts PushOptions) (*Pushed, error) {
	to, err := ref.Parse(reference)
	if err != nil {
		return nil, err
	}
	return publish.Push(c.listen(ctx), c.machine, p, to, opts)
}

// PlanAll plans every plugin in or under dir, and fails if any is not fit to ship. It also gives the folders
// that it skipped. An exclude pattern is a glob from dir, and leaves out every plugin at or under a match.
func PlanAll(
	ctx context.Context, dir string, exclude []string, opts plan.Options,
) ([]*plan.Plan, []plugin.Skipped, error) {
	return publish.PlanAll(ctx, dir, exclude, opts)
}

// Drafted is one plugin of many: its Dir, and its Plan or the Err that kept it from having one.
type Drafted = publish.Drafted

// DraftAll is [PlanAll] for a caller that shows the findings itself, so one plugin that is unfit fails nothing.
// A name that [Client.PushAll] would refuse, such as one that two plugins have, is among the findings.
func DraftAll(
	ctx context.Context, dir string, exclude []string, opts plan.Options,
) ([]Drafted, []plugin.Skipped, error) {
	return publish.DraftAll(ctx, dir, exclude, opts)
}

// PushAll publishes each plan to PREFIX/NAME, several at once. Two plugins of one name stop it
// before any upload. After that one failure does not stop the rest: every plan has a
// result, and the error joins those that failed. Running it again finishes the job.
func (c *Client) PushAll(ctx context.Context, plans []*plan.Plan, prefix string, opts PushOptions) ([]*Pushed, error) {
	to, err := ref.ParsePrefix(prefix)
	if err != nil {
		return nil, err
	}
	return publish.PushAll(c.listen(ctx), c.machine, plans, to, opts)
}

// Sign adds a signature to what a reference holds now, unless the key has signed it already. It refuses a
// denied digest. Unless the reference has a digest, it also refuses what seems to be another plugin or
// version than the reference names, or what only a denied signer has signed.
func (c *Client) Sign(ctx context.Context, reference string, key *verify.Key) (*Pushed, error) {
	target, err := ref.Parse(reference)
	if err != nil {
		return nil, err
	}
	return withJob(ctx, c, func(ctx context.Context, job *release.Job) (*Pushed, error) {
		return publish.Sign(ctx, job, target, key)
	})
}

// AttachOptions adjust [Client.Attach].
type AttachOptions struct {
	// Signer signs the new digest, if the image passes the checks of [Client.Sign].
	Signer *verify.Key
}

// Attach adds a plan to a container image as one more layer, at /.agent-plugin, in place of any
// earlier one, for every platform of an index. The image gets a new digest, and its tag moves there.
// For wheels and source distributions, see package wheel.
func (c *Client) Attach(ctx context.Context, p *plan.Plan, image string, opts AttachOptions) (*Pushed, error) {
	target, err := ref.Parse(image)
	if err != nil {
		return nil, err
	}
	return withJob(ctx, c, func(ctx context.Context, job *release.Job) (*Pushed, error) {
		return publish.Attach(ctx, job, p, target, opts.Signer)
	})
}
