package wheel

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/plan"
)

const (
	markerName     = "agent_plugins.json"
	distInfoSuffix = ".dist-info"
)

// A marker is the file in a .dist-info folder that says where the distribution's plugin is.
type marker struct {
	Root  string   `json:"root"` // from the folder that holds the .dist-info; absolute for an editable install
	Files []string `json:"files"`
}

// rewriteWheel copies a wheel with the plan in a folder of its own, a marker that points there, and a new RECORD.
func rewriteWheel(ctx context.Context, out io.Writer, in io.ReaderAt, size int64, p *plan.Plan, result *Result) error {
	old, err := zip.NewReader(in, size)
	if err != nil {
		return fault.New(fault.Invalid,
			"it is not a whole zip archive: the directory at its end is missing or damaged (%w)", err)
	}
	if err := checkMemberNames(old.File); err != nil {
		return err
	}
	distInfo, err := findDistInfo(old.File)
	if err != nil {
		return err
	}
	code, metadata := membersToKeep(old.File, distInfo, result)
	root := strings.TrimSuffix(distInfo, distInfoSuffix) + plan.Staged
	markerJSON, err := json.Marshal(marker{Root: root, Files: p.Targets()})
	if err != nil {
		return err
	}

	w := newWheelWriter(out)
	if err := w.copyMembers(ctx, code); err != nil {
		return err
	}
	for _, f := range p.Files {
		if err := w.addMember(ctx, root+"/"+f.Target, f.Mode(), f); err != nil {
			return err
		}
	}
	// The wheel format asks for .dist-info at the end.
	if err := w.copyMembers(ctx, metadata); err != nil {
		return err
	}
	if err := w.addMember(ctx, distInfo+"/"+markerName, 0o644, bytes.NewReader(markerJSON)); err != nil {
		return err
	}
	return w.finish(ctx, distInfo+"/RECORD", old.Comment)
}

// checkMemberNames refuses names that a RECORD cannot describe, or that would be installed outside the packages.
func checkMemberNames(members []*zip.File) error {
	seen := map[string]bool{}
	for _, m := range members {
		staysInside := fs.ValidPath(strings.TrimSuffix(m.Name, "/"))
		if seen[m.Name] || !staysInside {
			return fault.New(fault.Invalid, "member %.300q appears twice or leaves the archive", m.Name)
		}
		seen[m.Name] = true
	}
	return nil
}

// findDistInfo finds the wheel's one .dist-info folder.
func findDistInfo(members []*zip.File) (string, error) {
	var found []string
	for _, m := range members {
		folder := topFolder(m.Name)
		if strings.HasSuffix(folder, distInfoSuffix) && !slices.Contains(found, folder) {
			found = append(found, folder)
		}
	}
	if len(found) != 1 {
		return "", fault.New(fault.Invalid, "a wheel has one .dist-info folder, and this has %d", len(found))
	}
	distInfo := found[0]
	wheelFile := distInfo + "/WHEEL"
	if !slices.ContainsFunc(members, func(m *zip.File) bool { return m.Name == wheelFile }) {
		return "", fault.New(fault.Invalid, "it is not a wheel: it has no %q", wheelFile)
	}
	return distInfo, nil
}

// membersToKeep gives the members that stay, outside and inside the .dist-info. It notes in result what goes.
func membersToKeep(members []*zip.File, distInfo string, result *Result) (code, metadata []*zip.File) {
	for _, m := range members {
		folder := topFolder(m.Name)
		// Attach names its folder NAME-VERSION.agent-plugin, so a bare .agent-plugin is the package's own.
		inPluginFolder := strings.HasSuffix(folder, plan.Staged) && folder != plan.Staged
		isMarker := m.Name == distInfo+"/"+markerName
		isSignature := m.Name == distInfo+"/RECORD.jws" || m.Name == distInfo+"/RECORD.p7s"
		switch {
		case inPluginFolder || isMarker:
			result.Replaced = true
		case isSignature:
			// A signature covers the old RECORD, so it would no longer verify.
			result.RemovedSignatures = append(result.RemovedSignatures, m.Name)
		case m.Name == distInfo+"/RECORD":
			// The writer makes a new one.
		case folder == distInfo:
			metadata = append(metadata, m)
		default:
			code = append(code, m)
		}
	}
	return code, metadata
}

// topFolder gives the first element of a slash-separated path.
func topFolder(name string) string {
	folder, _, _ := strings.Cut(name, "/")
	return folder
}
