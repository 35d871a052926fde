package plan

import (
	"io"
	"strings"
)

// A gitFile is a file of a plan whose content git may have altered at checkout, or would alter at commit.
type gitFile struct {
	*node
	position int // in the plan's files
}

// settleContent makes the files of a plan hold what a checkout with core.autocrlf=false and
// core.eol=lf would hold once all edits were committed. It adds a finding for each that cannot.
func settleContent(p *Plan, repo *repository, files []gitFile) error {
	var names, objects []string
	for _, f := range files {
		names = append(names, f.inRepo)
		if f.entry != nil {
			objects = append(objects, f.entry.object)
		}
	}
	allAttributes, err := repo.attributes(names)
	if err != nil {
		return err
	}
	sizes, err := repo.blobSizes(objects)
	if err != nil {
		return err
	}
	for i, f := range files {
		file := &p.Files[f.position]
		hasBlobSize := f.entry != nil && sizes[f.entry.object] == file.Size
		found, err := settleFile(file, f.node, allAttributes[i], hasBlobSize)
		if err != nil {
			return err
		}
		if found != nil {
			p.Findings = append(p.Findings, found.finding(file.Target))
		}
	}
	return nil
}

func settleFile(file *File, n *node, attrs attributes, hasBlobSize bool) (*flaw, error) {
	if standIn := standInFor(attrs.filter); standIn != nil {
		return standIn.check(n.onDisk)
	}
	if attrs.text == "unset" {
		return nil, nil
	}
	mayGetCRLF := n.repo.writesCRLF && (n.repo.storesLF || attrs.text != "")
	if attrs.encoding != "" && attrs.encoding != "unset" {
		// Git changes line ends before it encodes, so they cannot be found in the bytes on disk.
		if !mayGetCRLF || attrs.eol != "" || n.entry == nil {
			return nil, nil
		}
		return &flaw{
			rule:    "git-encoding",
			message: "has a working-tree-encoding, and line ends that depend on this machine's git settings",
			fix:     "give it eol=lf or eol=crlf in .gitattributes, and check it out again",
		}, nil
	}
	// Other line ends make another size, so in a plain checkout only edited files are read.
	isAsCommitted := hasBlobSize && !mayGetCRLF && attrs.eol != "crlf"
	isNewAndVerbatim := n.entry == nil && !mayBeText(n.repo, attrs)
	if isAsCommitted || isNewAndVerbatim {
		return nil, nil
	}
	return nil, settleLineEnds(file, n, attrs)
}

// isText reports a file that git takes for text without looking at it.
func (a attributes) isText() bool {
	return a.text == "set" || a.text == "input" || (a.text == "" && a.eol != "")
}

// mayBeText reports a file whose CRLF git would store as LF, provided that it looks like text.
func mayBeText(repo *repository, attrs attributes) bool {
	return attrs.isText() || attrs.text == "auto" || repo.storesLF
}

// gitSniffs is how much of a file git reads for a quick guess at whether it is binary.
const gitSniffs = 8000

func settleLineEnds(file *File, n *node, attrs attributes) error {
	// This spares reading the whole of a program or an image.
	start, err := readStart(n.onDisk, gitSniffs)
	if err != nil {
		return err
	}
	if !attrs.isText() && strings.Contains(start, "\x00") {
		return nil
	}
	onDisk, err := takeCensus(func(w io.Writer) error {
		_, err := file.WriteTo(w)
		return err
	})
	if err != nil {
		return err
	}
	wantsCRLF := attrs.eol == "crlf"
	isBinary := !attrs.isText() && onDisk.looksBinary()
	if isBinary || (onDisk.crlf == 0 && !wantsCRLF) {
		return nil
	}
	blob, err := takeCensus(func(w io.Writer) error {
		if n.entry == nil {
			return nil
		}
		return n.repo.copyBlob(w, n.entry.object)
	})
	if err != nil {
		return err
	}

	// The settings of the checkout may be gone, as in a container, so sameness counts whatever they say now.
	isUnedited := onDisk.hasSameLines(blob)
	blobHasCRLF := blob.crlf > 0 && (attrs.isText() || !blob.looksBinary())
	isAlwaysCRLF := wantsCRLF && attrs.isText()
	if blobHasCRLF && !isAlwaysCRLF {
		// The checkout made mixed line ends alike, and only the blob says which were which.
		gainedCRs := isUnedited && onDisk.crlf > blob.crlf
		if gainedCRs {
			return file.takeFromBlob(n)
		}
		// What was committed with CRLF keeps it.
		keepsCRLF := onDisk.crlf > 0 && (isUnedited || !attrs.isText())
		if keepsCRLF {
			return nil
		}
	}
	if wantsCRLF {
		file.convert(endCRLF, onDisk)
		return nil
	}
	if isUnedited || mayBeText(n.repo, attrs) {
		file.convert(endLF, onDisk)
	}
	return nil
}

func (f *File) convert(end lineEnd, onDisk *census) {
	f.lineEnd = end
	f.Size = onDisk.sizeWith(end)
}

func (f *File) takeFromBlob(n *node) error {
	var blob strings.Builder
	err := n.repo.copyBlob(&blob, n.entry.object)
	f.content = blob.String()
	f.Size = int64(blob.Len())
	return err
}
