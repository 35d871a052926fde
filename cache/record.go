package cache

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// A Record is what is known of one repository. What was packed on this machine has the record with no name.
type Record struct {
	Repository string        `json:"repository"`
	Current    digest.Digest `json:"current,omitempty"` // the release last pulled
	Releases   []Release     `json:"releases"`          // the latest last
	// Tags outlive pruning, so that a step back is still noticed.
	Tags map[string]Tag `json:"tags"`
	// Former is what moving tags stood for before. It shows a step back where a tag's
	// last release cannot, since that has no version, or has been denied.
	Former []Held `json:"former,omitempty"`
	// Salvaged stands in for the tags that a damaged record lost: any of them may have held any of these.
	// One with no version could have had any.
	Salvaged []Tag `json:"salvaged,omitempty"`

	// WasDamaged is set if Salvaged is all that could be read just now.
	WasDamaged bool `json:"-"`

	key string // the name of its file
}

// A Tag is what a tag last stood for.
type Tag struct {
	Digest  digest.Digest `json:"digest"`
	Version string        `json:"version,omitempty"`
}

// Held is a release that a tag has stood for.
type Held struct {
	Name string `json:"tag"`
	Tag
}

// Held gives all that each tag has stood for.
func (r *Record) Held() []Held {
	all := slices.Clone(r.Former)
	for name, tag := range r.Tags {
		all = append(all, Held{name, tag})
	}
	return all
}

// A Release is one cached tree of a repository.
type Release struct {
	Digest digest.Digest `json:"digest"`
	// Child is, if Digest is an index, its manifest that holds the plugin.
	Child digest.Digest `json:"child,omitempty"`
	// Tree is set if the tree is kept under another digest than Digest. See [Release.TreeKey].
	Tree    digest.Digest `json:"tree,omitempty"`
	Name    string        `json:"name"`
	Version string        `json:"version,omitempty"`
	// Upstream is where a verified signer says that it was imported from.
	Upstream *verify.Upstream `json:"upstream,omitempty"`

	// Signers are those that were verified, and Root is the trust root under which the keyless ones were.
	Signers []verify.Identity `json:"signers,omitempty"`
	Root    digest.Digest     `json:"trusted_root,omitempty"`
	// Stated are those that its signatures name, and PossibleKeys are the keys that may have made the others.
	Stated       []verify.Identity `json:"stated,omitempty"`
	PossibleKeys []string          `json:"possible_keys,omitempty"`
	// Signatures are the stored manifests that hold those. If Searched is set, they are all that were listed.
	Signatures []digest.Digest `json:"signatures,omitempty"`
	Searched   bool            `json:"searched,omitempty"`

	Pulled time.Time `json:"pulled"`
	// InCheckout is set by a [View] on a release that only its checkout has.
	InCheckout bool `json:"-"`
}

// TreeKey is the digest that the tree is kept under. That is the manifest which has the
// layers, and not an index above it, so that two platforms of one release can share a cache.
func (r Release) TreeKey() digest.Digest { return cmp.Or(r.Tree, r.Digest) }

// Digests are all that a denial could name the release by.
func (r Release) Digests() []digest.Digest {
	if r.Child == "" {
		return []digest.Digest{r.Digest}
	}
	return []digest.Digest{r.Digest, r.Child}
}

// Evidence is what was learnt of its signatures when it was pulled.
func (r Release) Evidence() verify.Evidence {
	return verify.Recall(r.Digests(), r.Signers, r.Stated, r.PossibleKeys)
}

// with adds what was learnt of the same digest earlier, which still counts.
// Only what was verified under another trust root does not.
func (r Release) with(earlier Release) Release {
	verified := earlier.Signers
	// The public root has no digest, so it shows only in the signers that were verified under it.
	usedARoot := r.Root != "" || slices.ContainsFunc(r.Signers, verify.Identity.IsKeyless)
	if usedARoot && r.Root != earlier.Root {
		verified = slices.DeleteFunc(slices.Clone(verified), verify.Identity.IsKeyless)
	} else {
		r.Root = earlier.Root
	}
	r.Signers = union(verified, r.Signers)
	r.Stated = union(earlier.Stated, r.Stated)
	r.PossibleKeys = union(earlier.PossibleKeys, r.PossibleKeys)
	r.Signatures = union(earlier.Signatures, r.Signatures)
	r.Searched = r.Searched || earlier.Searched
	r.Version = cmp.Or(r.Version, earlier.Version)
	return r
}

func union[T comparable](all, more []T) []T {
	for _, item := range more {
		if !slices.Contains(all, item) {
			all = append(slices.Clip(all), item)
		}
	}
	return all
}

func (r *Record) index(d digest.Digest) int {
	return slices.IndexFunc(r.Releases, func(release Release) bool { return release.Digest == d })
}

// Release finds a release by digest.
func (r *Record) Release(d digest.Digest) (Release, bool) {
	if at := r.index(d); at >= 0 {
		return r.Releases[at], true
	}
	return Release{}, false
}

// CachedTags gives the tags whose trees are in the cache. A release also answers to its
// version, unless another has that tag.
func (r *Record) CachedTags() map[string]digest.Digest {
	tags := map[string]digest.Digest{}
	isCached := map[digest.Digest]bool{}
	for _, release := range r.Releases {
		isCached[release.Digest] = true
		tag := ref.VersionTag(release.Version)
		isTaken := r.Tags[tag].Digest != "" || r.Tags["v"+tag].Digest != ""
		if ref.TagVersion(tag) != "" && !isTaken {
			tags[tag] = release.Digest
		}
	}
	for name, tag := range r.Tags {
		if isCached[tag.Digest] {
			tags[name] = tag.Digest
		}
	}
	return tags
}

// A Pull is what one pull adds to a record.
type Pull struct {
	Repository string
	Release    Release
	// Current makes it what the repository's bare name stands for.
	Current bool
	// Tags are remembered, and what is in Forget is not any more.
	Tags           map[string]Tag
	Forget         []Held
	ForgetSalvaged bool
}

// OnlyForgetting is the part of a pull that accepts a withdrawal, for a record that is not to name the release.
func (p Pull) OnlyForgetting() []Pull {
	if len(p.Forget) == 0 {
		return nil
	}
	return []Pull{{Repository: p.Repository, Forget: p.Forget, ForgetSalvaged: p.ForgetSalvaged}}
}

func (r *Record) apply(pull Pull, now time.Time) {
	r.Retag(pull)
	if pull.Release.Digest == "" {
		return
	}
	old, known := r.Release(pull.Release.Digest)
	release := pull.Release.with(old)
	release.Pulled = old.Pulled
	// A pull that is repeated within a minute changes nothing, and so needs no write.
	isRepeat := known && now.Sub(old.Pulled) < time.Minute && reflect.DeepEqual(old, release)
	if !isRepeat {
		release.Pulled = now
		r.Releases = slices.DeleteFunc(r.Releases, func(other Release) bool { return other.Digest == release.Digest })
		r.Releases = append(r.Releases, release)
	}
	if pull.Current {
		r.Current = release.Digest
	}
}

// Retag is the part of a pull that changes the memory of versions.
func (r *Record) Retag(pull Pull) {
	isForgotten := func(held Held) bool { return slices.Contains(pull.Forget, held) }
	r.Former = slices.DeleteFunc(r.Former, isForgotten)
	maps.DeleteFunc(r.Tags, func(name string, tag Tag) bool { return isForgotten(Held{name, tag}) })
	for name, tag := range pull.Tags {
		if old := r.Tags[name]; old.Version != "" && old != tag {
			r.Former = union(r.Former, []Held{{name, old}})
		}
		r.Tags[name] = tag
	}
	if pull.ForgetSalvaged {
		r.Salvaged = nil
	}
}

func (r *Record) isEmpty() bool { return len(r.Releases) == 0 && len(r.Held()) == 0 }

func (r *Record) clone() *Record {
	clone := *r
	clone.Releases = slices.Clone(r.Releases)
	clone.Former = slices.Clone(r.Former)
	clone.Tags = map[string]Tag{}
	maps.Copy(clone.Tags, r.Tags)
	return &clone
}

// An Entry is a release with the names that it goes by.
type Entry struct {
	Repository string `json:"repository"`
	Release
	Tags    []string `json:"-"`
	Current bool     `json:"-"`
}

// Entries lists the record's releases, the latest last.
func (r *Record) Entries() []Entry {
	tags := map[digest.Digest][]string{}
	for tag, d := range r.CachedTags() {
		tags[d] = append(tags[d], tag)
	}
	entries := make([]Entry, len(r.Releases))
	for i, release := range r.Releases {
		entries[i] = Entry{
			Repository: r.Repository,
			Release:    release,
			Tags:       tags[release.Digest],
			Current:    release.Digest == r.Current,
		}
	}
	return entries
}

// Matches reports whether the query covers the release. What was packed here is found only by its digest.
func (e Entry) Matches(q ref.Query) bool {
	if e.Repository == "" && q.Kind != ref.ByDigest {
		return false
	}
	return q.Matches(e.Repository, e.Name, e.Version, e.Digest, e.Tags...)
}
