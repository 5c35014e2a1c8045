package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/redfence/redfence/cmd/redfence/internal/doctor"
	"github.com/redfence/redfence/fencing"
)

func newTokensCommand() *cobra.Command {
	var text string
	var above fencing.Token
	cmd := &cobra.Command{
		Use:   "tokens --above TOKEN",
		Short: "Make every later token higher than a guard's mark",
		Long: `Raise the group's tokens, for guards that refuse every write as stale after a move
to another Redis. Give the highest mark that any guard has stored. Held locks stay
held. It is safe to repeat, and cannot be undone.`,
		Example: "  redfence tokens --above 1798725876211345",
		Args: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) > 0 || !cmd.Flags().Changed("above") {
				return usageError(cmd, errors.New("give the highest mark, as in: redfence tokens --above TOKEN"))
			}
			above, err = fencing.ParseToken(strings.TrimSpace(text))
			return err
		},
		RunE: withGroup(func(cmd *cobra.Command, _ []string, g doctor.Target) error {
			if err := g.Locks.RaiseTokens(cmd.Context(), above); err != nil {
				return err
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "Every later token under the prefix %q is above %v.\n", g.Prefix, above)
			return err
		}),
	}
	cmd.Flags().StringVar(&text, "above", "", "the `token` that every later one must exceed")
	return cmd
}
