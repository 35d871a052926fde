package plugin

import (
	"fmt"
	"io/fs"
	"path"
	"runtime"
	"slices"
	"strings"
)

const notShippedFix = "correct the path, or ship it with --include if it is ignored"

// checkActivities checks that what the plugin runs can run.
func (p *Plugin) checkActivities(s *survey) (findings Findings) {
	installsPackages := slices.ContainsFunc(s.activities, installsWithHook)
	for _, a := range s.activities {
		findings = append(findings, checkEvent(a)...)
		for _, use := range a.uses {
			findings = append(findings, p.checkUse(s, a, use)...)
			if !installsPackages {
				findings = append(findings, p.checkPackages(s, a, use)...)
			}
		}
	}
	return findings
}

func (a Activity) finding(level Level, rule, message, fix string) Findings {
	return Findings{{Level: level, Rule: rule, File: a.File, Field: a.Name, Message: message, Fix: fix}}
}

// checkUse checks a file that a command names.
func (p *Plugin) checkUse(s *survey, a Activity, use fileUse) Findings {
	switch {
	case use.certainty == perhaps:
		return p.checkLeftOut(s, a, use)
	case use.certainty == byMistake:
		return checkUseFromProject(s, a, use)
	case use.isPattern():
		return checkPattern(a, use)
	case !s.exists(use.path):
		// Other things may name a file that appears later, or may only be giving an example.
		level := Warning
		if a.Kind == RunsHook || a.isServer() {
			level = Error
		}
		message := fmt.Sprintf("runs or reads %s, which is not shipped", use.path)
		return a.finding(level, ruleDeclaredFile, message, notShippedFix)
	}
	return p.checkScript(a, use)
}

// checkLeftOut finds a script that a server's bare word names, and that is on disk but does not ship.
func (p *Plugin) checkLeftOut(s *survey, a Activity, use fileUse) Findings {
	if !a.isServer() || !slices.Contains(scriptExtensions, path.Ext(use.path)) || s.isFile(use.path) {
		return nil
	}
	// With no such file on disk, the word means something else, such as a package.
	if !New(folder(p.Root), p.Root).isFile(use.path) {
		return nil
	}
	return a.finding(Warning, ruleDeclaredFile, fmt.Sprintf("names %s, which is left out", use.path), notShippedFix)
}

// checkUseFromProject finds a hook that means its own script by a relative path. Any other such path is the project's.
func checkUseFromProject(s *survey, a Activity, use fileUse) Findings {
	isOwnScript := s.isFile(use.path) && (use.isProgram || slices.Contains(scriptExtensions, path.Ext(use.path)))
	if !isOwnScript || a.isServer() {
		return nil
	}
	return a.finding(Warning, ruleRelativePath,
		fmt.Sprintf("runs in the user's project, so it will not find the plugin's %s", use.path),
		"write ${CLAUDE_PLUGIN_ROOT}/"+use.path+", or your client's name for that folder")
}

var (
	nodeExtensions   = []string{".js", ".mjs", ".cjs", ".ts", ".mts", ".cts"}
	scriptExtensions = append([]string{".sh", ".bash", ".zsh", ".ps1", ".py", ".rb", ".pl"}, nodeExtensions...)
)

// checkPattern finds a server whose program is chosen by a variable, such as ${OS}, that no client sets.
func checkPattern(a Activity, use fileUse) Findings {
	hasBarePlaceholder := strings.Contains(use.path, "$") && !strings.Contains(use.path, ":-")
	isUsersChoice := strings.Contains(use.path, "${user_config.")
	if a.Kind != RunsServer || !use.isProgram || !hasBarePlaceholder || isUsersChoice {
		return nil
	}
	return a.finding(Warning, ruleDeclaredFile,
		fmt.Sprintf("runs %s, but no client gives that placeholder a value", use.path),
		"run a script that picks the program")
}

// checkScript checks that a shipped file can be run.
func (p *Plugin) checkScript(a Activity, use fileUse) (findings Findings) {
	if use.isProgram && lacksExecutableBit(p.fsys, use.path) {
		message := fmt.Sprintf("runs %s, which is not executable", use.path)
		findings = a.finding(Warning, "not-executable", message, "chmod +x it, or on Windows git add --chmod=+x it")
	}
	if p.isScriptWithCRLF(use) {
		message := fmt.Sprintf("runs %s, whose CRLF line endings break it outside Windows", use.path)
		findings = append(findings, a.finding(Warning, "script-crlf", message, "save it with LF")...)
	}
	return findings
}

// lacksExecutableBit is false for a file on a Windows disk, which has no such bit. A plan's files do have one.
func lacksExecutableBit(fsys fs.FS, file string) bool {
	info, err := fs.Stat(fsys, file)
	if err != nil {
		return false
	}
	isOnWindowsDisk := runtime.GOOS == "windows" && info.Sys() != nil
	return !isOnWindowsDisk && !isExecutable(info.Mode())
}

// isScriptWithCRLF reports whether a carriage return would break the file. A shell takes one
// for part of a command, and the system takes one after #! for part of the interpreter's name.
func (p *Plugin) isScriptWithCRLF(use fileUse) bool {
	firstLine, _, _ := strings.Cut(head(p.fsys, use.path, 256), "\n")
	if !strings.HasSuffix(firstLine, "\r") {
		return false
	}
	isShellScript := path.Ext(use.path) == ".sh"
	runsByShebang := use.isProgram && strings.HasPrefix(firstLine, "#!")
	return isShellScript || runsByShebang
}

// installsWithHook reports a hook by which a plugin gets its own packages. Claude Code's install from a
// lock file does not count, since it skips a plugin that it loads in place, and no other client has one.
func installsWithHook(a Activity) bool {
	_, verb, _ := strings.Cut(a.Downloads, " ")
	return a.Kind == RunsHook && slices.Contains([]string{"install", "i", "ci", "add"}, verb)
}

// checkPackages finds a script for Node.js whose packages do not ship, usually because git ignores node_modules.
func (p *Plugin) checkPackages(s *survey, a Activity, use fileUse) Findings {
	isOwnFile := use.certainty != byMistake && s.isFile(use.path)
	isStartedAlone := a.isServer() || a.Kind == RunsHook
	if !isOwnFile || !isStartedAlone || !slices.Contains(nodeExtensions, path.Ext(use.path)) {
		return nil
	}
	for _, name := range p.packagesNeeded(s, use.path) {
		isShippedIn := func(dir string) bool { return len(s.under(path.Join(dir, "node_modules", name))) > 0 }
		if !slices.ContainsFunc(foldersAbove(use.path), isShippedIn) {
			return a.finding(Warning, rulePackages,
				fmt.Sprintf("runs %s, but the package %s does not ship with it", use.path, name),
				"ship node_modules with --include, or bundle the script and make it a devDependency")
		}
	}
	return nil
}

// packagesNeeded gives the dependencies in the package.json nearest to a script.
// Failing that, it gives the packages that are installed on disk beside it.
func (p *Plugin) packagesNeeded(s *survey, script string) (names []string) {
	for _, dir := range foldersAbove(script) {
		if file := path.Join(dir, "package.json"); s.isFile(file) {
			manifest, _ := readValue(p.fsys, file)
			return manifest.get("dependencies").keys()
		}
		installed, _ := fs.ReadDir(folder(p.Root), path.Join(dir, "node_modules"))
		for _, entry := range installed {
			if !strings.HasPrefix(entry.Name(), ".") {
				names = append(names, entry.Name())
			}
		}
	}
	return names
}

// foldersAbove gives the folders that hold a file, from the nearest to the root.
func foldersAbove(file string) (folders []string) {
	for file != "." {
		file = path.Dir(file)
		folders = append(folders, file)
	}
	return folders
}
