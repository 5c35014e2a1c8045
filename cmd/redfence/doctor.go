package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/redfence/redfence/cmd/redfence/internal/display"
	"github.com/redfence/redfence/cmd/redfence/internal/doctor"
)

type diagnosisJSON struct {
	Problems int               `json:"problems"`
	Warnings int               `json:"warnings"`
	Findings []doctor.Finding  `json:"findings"`
	Began    *doctor.Beginning `json:"began,omitempty"`
}

func newDoctorCommand() *cobra.Command {
	var asJSON bool
	examine := withGroup(func(cmd *cobra.Command, _ []string, g doctor.Target) error {
		facts, err := doctor.Examine(cmd.Context(), g)
		if err != nil {
			return err
		}
		return showFindings(cmd.OutOrStdout(), doctor.Diagnose(facts), facts.Beginning(), asJSON)
	})
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the masters for settings that endanger locks",
		Long: `Check reachability, versions, the stored format, eviction, replicas, duplicates,
the number and list of masters, clocks, ACL rights, what scripts may call, and
jobs' records, and give the fix for each finding. It changes nothing. A problem
makes it exit 1; a warning does not.`,
		Example: "  redfence doctor --config /etc/redfence.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			err := examine(cmd, args)
			if duplicate, ok := errors.AsType[duplicateError](err); ok {
				return showFindings(cmd.OutOrStdout(), []doctor.Finding{doctor.Duplicate(duplicate)}, nil, asJSON)
			}
			return err
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func showFindings(out io.Writer, findings []doctor.Finding, began *doctor.Beginning, asJSON bool) (err error) {
	diagnosis := diagnosisJSON{Findings: findings, Began: began}
	for _, finding := range findings {
		if finding.Severity == doctor.Problem {
			diagnosis.Problems++
		} else {
			diagnosis.Warnings++
		}
	}
	if asJSON {
		err = display.JSON(out, diagnosis)
	} else {
		err = printDiagnosis(out, diagnosis)
	}
	if err == nil && diagnosis.Problems > 0 {
		return exitError{status: exitFailure}
	}
	return err
}

func printDiagnosis(out io.Writer, diagnosis diagnosisJSON) error {
	for _, finding := range diagnosis.Findings {
		colour, about := display.Yellow, "the group"
		if finding.Severity == doctor.Problem {
			colour = display.Red
		}
		if len(finding.Masters) > 0 {
			about = strings.Join(finding.Masters, ", ")
		}
		fmt.Fprintf(out, "%s: %s\n  %s\n  Fix: %s\n\n", colour.Paint(out, string(finding.Severity)),
			display.Text(about), display.Text(finding.Message), display.Text(finding.Fix))
	}
	if diagnosis.Began != nil {
		fmt.Fprintf(out, "%v\n\n", diagnosis.Began)
	}
	summary := fmt.Sprintf("Problems: %d. Warnings: %d.", diagnosis.Problems, diagnosis.Warnings)
	if len(diagnosis.Findings) == 0 {
		summary = display.Green.Paint(out, "No problems found.")
	}
	_, err := fmt.Fprintln(out, summary)
	return err
}
