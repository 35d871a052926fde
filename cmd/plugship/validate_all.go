package main

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plugin"
)

// A survey is the result of validate --all.
type survey struct {
	Valid    bool             `json:"valid"`
	Plugins  []validation     `json:"plugins"`
	Skipped  []plugin.Skipped `json:"skipped"`
	Unfit    int              `json:"unfit"` // how many plugins are not valid
	Errors   int              `json:"errors"`
	Warnings int              `json:"warnings"`
}

func (a *app) validateAll(ctx context.Context, job validateJob, exclude []string) error {
	drafts, skipped, err := plugship.DraftAll(ctx, job.dir, exclude, job.planning)
	for _, s := range skipped {
		a.notef("skipped %s: %s", s.Path, s.Reason)
	}
	if err != nil {
		return err
	}
	report := survey{Skipped: skipped}
	for _, drafted := range drafts {
		// A flag that is wrong is not the fault of each plugin.
		if errors.Is(drafted.Err, fault.Usage) {
			return drafted.Err
		}
		if drafted.Plan != nil {
			a.showNotes(drafted.Plan.Notes)
		}
		one := job.judge(drafted)
		one.Entry = drafted.Entry
		report.add(one)
	}
	report.Valid = report.Unfit == 0
	printErr := result(a, report, func() { a.showSurvey(report, drafts, job.format) })
	if !report.Valid {
		return fault.New(fault.Invalid, "%d of %s cannot be pushed", report.Unfit, text.Count(len(drafts), "plugin"))
	}
	return printErr
}

// judge gives a plugin that could not be planned one finding, so that it is reported like the others.
func (job validateJob) judge(drafted plugship.Drafted) validation {
	if drafted.Err == nil {
		return job.validation(drafted.Plan)
	}
	root, _ := filepath.Abs(drafted.Dir)
	finding := plugin.Finding{
		Level:   plugin.Error,
		Rule:    "plan",
		File:    ".",
		Message: fault.OneLine(drafted.Err),
		Fix:     "mend that, or leave the plugin out with --exclude",
	}
	return validation{Root: root, Findings: plugin.Findings{finding}}
}

func (s *survey) add(one validation) {
	s.Plugins = append(s.Plugins, one)
	if !one.Valid {
		s.Unfit++
	}
	for _, finding := range one.Findings {
		if finding.Level == plugin.Error {
			s.Errors++
		} else {
			s.Warnings++
		}
	}
}

func (a *app) showSurvey(report survey, drafts []plugship.Drafted, format string) {
	for i, one := range report.Plugins {
		dir := drafts[i].Dir
		for _, finding := range one.Findings {
			if format == "github" {
				a.printAnnotation(annotation(one.Root, finding))
				continue
			}
			finding.File = path.Join(filepath.ToSlash(dir), finding.File)
			a.printf("%s: %s", finding.Level, finding)
		}
		subject := dir
		if one.Entry != "" {
			subject = one.Entry + " in " + dir
		}
		if one.Valid {
			a.printf("%s is valid, with %s", subject, text.Count(len(one.Findings), "warning"))
		} else {
			a.printf("%s is not valid", subject)
		}
	}
	a.printf("%s", report.totals())
}

func (s *survey) totals() string {
	return fmt.Sprintf("%s: %d valid, %d not valid, with %s and %s",
		text.Count(len(s.Plugins), "plugin"), len(s.Plugins)-s.Unfit, s.Unfit,
		text.Count(s.Errors, "error"), text.Count(s.Warnings, "warning"))
}
