package plan

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plugin"
)

// A walker fills a plan from the folder of a source.
type walker struct {
	*source
	repos           *repositories
	plan            *Plan
	tree            portable.Tree // checks the names that ship, and counts them against the limits
	ignores         *ignores
	never           func(source string) bool
	gitFiles        map[*repository][]gitFile
	filters         filters
	shipsAllTracked bool
	modeless        []string // the files of which neither the disk nor git says whether they are executable
}

// A place is a file or folder that the walk has reached.
type place struct {
	target string // its path in the plugin that ships
	node   *node  // what is there, with links followed
	verdict
}

// isLinked reports a place that is a link, or lies below one.
func (at place) isLinked() bool { return at.target != at.node.inside }

func walk(src *source, opts Options, repos *repositories) (*Plan, error) {
	ignores, err := loadIgnores(src.top, repos, opts.Ignore)
	if err != nil {
		return nil, err
	}
	w := &walker{
		source: src,
		repos:  repos,
		// The lists are never nil, so that JSON shows [] and not null.
		plan:     &Plan{Root: src.root, Files: []File{}, Skipped: []plugin.Skipped{}, Findings: plugin.Findings{}},
		tree:     portable.Tree{Limits: opts.Limits},
		ignores:  ignores,
		never:    neverShipped(src.root, opts.Never),
		gitFiles: map[*repository][]gitFile{},
		filters:  filters{},

		shipsAllTracked: opts.AllTracked,
	}
	if err := w.visitFolder(place{target: ".", node: src.top, verdict: w.verdictAtTop()}, nil); err != nil {
		return nil, err
	}
	for repo, files := range w.gitFiles {
		if err := settleContent(w.plan, repo, files); err != nil {
			return nil, err
		}
	}
	w.reportRules()
	slices.SortFunc(w.plan.Files, func(a, b File) int { return cmp.Compare(a.Target, b.Target) })
	slices.SortStableFunc(w.plan.Findings, func(a, b plugin.Finding) int { return cmp.Compare(a.File, b.File) })
	return w.plan, guessModes(w.plan, w.modeless)
}

// reportRules adds what the walk has learnt of the ignore files and patterns.
func (w *walker) reportRules() {
	for file, found := range w.ignores.flaws {
		// An ignore file that would ship is refused already.
		finding := found.finding(file)
		isSame := func(f plugin.Finding) bool { return f.File == file && f.Rule == finding.Rule }
		if !slices.ContainsFunc(w.plan.Findings, isSame) {
			w.plan.Findings = append(w.plan.Findings, finding)
		}
	}
	for _, r := range w.ignores.unmatched {
		note := r.origin + " matches nothing that would ship; a pattern counts from the plugin's root"
		w.plan.Notes = append(w.plan.Notes, note)
	}
}

// visitFolder visits a folder's entries. Parents are the folders on disk that led to it, by which a loop is seen.
func (w *walker) visitFolder(dir place, parents []string) error {
	if err := w.repos.ctx.Err(); err != nil {
		return err
	}
	names, err := dir.node.list()
	if err != nil {
		return err
	}
	if err := w.ignores.enter(dir.target, dir.node); err != nil {
		return err
	}
	parents = append(parents, dir.node.onDisk)
	for _, name := range names {
		entry, err := dir.node.load(name)
		if err != nil {
			return err
		}
		if err := w.visitEntry(dir, entry, parents); err != nil {
			return err
		}
	}
	return nil
}

// visitEntry skips, refuses or adds one entry of a folder.
func (w *walker) visitEntry(dir place, entry *node, parents []string) error {
	at := place{target: path.Join(dir.target, entry.name)}
	var found *flaw
	var err error
	if at.node, found, err = w.follow(entry, parents); err != nil {
		return err
	}
	w.ignores.see(at.target, at.node.isFolder())
	// The reasons to skip come first, so that a flaw in what would not ship is no fault.
	switch {
	case entry.name == ".git" || isGitMetadata(at.node.inside):
		w.skip(at, "git's own files")
		return nil
	case w.never(at.node.onDisk):
		w.skip(at, "plugship's output or cache")
		return nil
	case entry.inside == "" && !entry.tracked:
		w.skip(at, "outside the plugin, and not tracked by git")
		return nil
	}
	if at.verdict, err = w.judge(dir.verdict, at, entry); err != nil {
		return err
	}
	// A link that the checkout lacks may be to a folder.
	mayBeFolder := at.node.isFolder() || at.node.flaw != nil
	holdsChosen := mayBeFolder && w.leadsToChosen(at)
	if at.reason() != "" && !holdsChosen {
		w.skip(at, at.reason())
		return nil
	}
	if found != nil {
		w.refuse(at, found)
		return nil
	}
	return w.add(at, parents)
}

// follow gives the node that an entry stands for. For a link that cannot ship it gives the link itself, and why.
func (w *walker) follow(entry *node, parents []string) (*node, *flaw, error) {
	links := resolver{root: w.top, repos: w.repos}
	target, err := links.resolve(entry)
	if end, isDeadEnd := errors.AsType[deadEnd](err); isDeadEnd {
		return entry, end.flaw, nil
	}
	if err != nil {
		return nil, nil, err
	}
	isSpecial := target.info != nil && !target.isFile() && !target.isFolder()
	if isSpecial && target.flaw == nil {
		return entry, badLink("is neither a file nor a folder").flaw, nil
	}
	if target == entry {
		return entry, nil, nil
	}
	if slices.Contains(parents, target.onDisk) || portable.Inside(target.onDisk, w.root) {
		return entry, badLink("is a link to a folder that holds it").flaw, nil
	}
	if target.inside == "" && !target.tracked {
		return entry, &flaw{
			rule:    "link",
			message: "is a link to " + target.onDisk + ", outside the plugin, which git does not track",
			fix:     "git add it, copy the content into the plugin, or list the path in .plugshipignore",
		}, nil
	}
	return target, nil, nil
}

func (w *walker) add(at place, parents []string) error {
	if err := at.node.enter(w.repos); err != nil {
		return err
	}
	if at.node.flaw != nil {
		found := *at.node.flaw
		if at.isLinked() {
			found.message = fmt.Sprintf("leads to %s, which %s", at.node.inRepo, found.message)
		}
		w.refuse(at, &found)
		return nil
	}
	if at.node.isFolder() {
		return w.addFolder(at, parents)
	}
	return w.addFile(at)
}

func (w *walker) addFolder(at place, parents []string) error {
	// Linked folders can multiply without holding a file, so they count against the limits too.
	if at.isLinked() {
		if err := w.tree.AddFolder(at.target); err != nil {
			return w.refusePath(at, err)
		}
	}
	before := len(w.plan.Findings)
	if err := w.visitFolder(at, parents); err != nil {
		return err
	}
	// One finding tells of a whole folder that the checkout lacks, however many files it has.
	added := w.plan.Findings[before:]
	isTopmostLacking := at.node.info == nil && at.node.parent.info != nil
	if isTopmostLacking && len(added) > 1 {
		added[0].Message += fmt.Sprintf(", like %s in %s", text.Count(len(added)-1, "more path"), at.target)
		w.plan.Findings = w.plan.Findings[:before+1]
	}
	return nil
}

func (w *walker) addFile(at place) error {
	n := at.node
	if err := w.tree.AddFile(at.target, n.info.Size()); err != nil {
		return w.refusePath(at, err)
	}
	isFinished := w.isStaged || w.pulled != nil
	if !n.tracked && !isFinished {
		found, err := w.filters.findStandIn(n.onDisk)
		if err != nil {
			return err
		}
		if found != nil {
			w.refuse(at, found)
			return nil
		}
	}
	// What ships only because it was asked for may be nothing that git would ever hold.
	wouldBeCommitted := n.tracked || (!at.included && !at.whole)
	if n.repo != nil && wouldBeCommitted {
		w.gitFiles[n.repo] = append(w.gitFiles[n.repo], gitFile{node: n, position: len(w.plan.Files)})
	}
	if !diskHasModes && n.entry == nil {
		w.modeless = append(w.modeless, at.target)
	}
	w.plan.Files = append(w.plan.Files, File{
		Source:     n.onDisk,
		Target:     at.target,
		Size:       n.info.Size(),
		Executable: n.isExecutable(),
	})
	return nil
}

// refusePath turns a path that is not portable into a finding. Only a limit is an error, which ends the walk.
func (w *walker) refusePath(at place, cause error) error {
	if _, ok := errors.AsType[*portable.LimitError](cause); ok {
		return fmt.Errorf("%s: %w", w.root, cause)
	}
	w.refuse(at, &flaw{rule: "portable-path", message: cause.Error(), fix: "rename it, or list it in .plugshipignore"})
	return nil
}

func (w *walker) skip(at place, reason string) {
	w.plan.Skipped = append(w.plan.Skipped, plugin.Skipped{Path: at.target, Reason: reason})
}

func (w *walker) refuse(at place, found *flaw) {
	w.plan.Findings = append(w.plan.Findings, found.finding(at.target))
}
