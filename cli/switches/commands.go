// Package switches has the commands that suspend a rollout and let it go on: pause, resume, disable and enable.
package switches

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/cli/cluster"
	"fleetwright.dev/fleetwright/cli/usage"
)

// The API's field comments and docs/reference/rollouts.md have the same sentences.
const (
	aboutPaused   = "paused stops each running stage after its step, at no cost in attempts, and starts no others."
	aboutDisabled = "disabled starts no new stage, and lets a running one finish."
	aboutResuming = "Stages resume once paused and disabled are both clear."

	aboutAll   = "On the hub, %s --all undoes only %s --all. It names the rollouts that stay %s."
	aboutLocal = `With --local the command goes to a spoke, and works while the hub is away.
The hub never undoes a local pause: only resume --local does.`
)

// field is a switch in a rollout's spec.
type field string

const (
	paused   field = "paused"
	disabled field = "disabled"
)

// verbs are the commands that set and clear the switch.
func (f field) verbs() (set, undo string) {
	if f == paused {
		return "pause", "resume"
	}
	return "disable", "enable"
}

func (f field) in(rollout *v1alpha1.PackageRollout) *bool {
	if f == paused {
		return &rollout.Spec.Paused
	}
	return &rollout.Spec.Disabled
}

// flip is a command that sets or clears a switch.
type flip struct {
	verb  string
	field field
	on    bool

	short, about, example string
}

var flips = []flip{
	{
		verb: "pause", field: paused, on: true,
		short: "Stop rollouts once their running steps finish", about: aboutPaused,
		example: `  # Pause two rollouts on every spoke
  kubectl fleetwright pause tuning driver --context hub

  # Pause every rollout of the fleet
  kubectl fleetwright pause --all --context hub

  # Pause all rollouts on one spoke, future ones too
  kubectl fleetwright pause --local --all --context spoke-1`,
	},
	{
		verb: "resume", field: paused,
		short: "Undo pause", about: aboutPaused,
		example: `  # Let a paused rollout go on
  kubectl fleetwright resume tuning --context hub

  # Undo a pause that was set on a spoke
  kubectl fleetwright resume --local tuning --context spoke-1`,
	},
	{
		verb: "disable", field: disabled, on: true,
		short: "Stop rollouts once their running stages finish", about: aboutDisabled,
		example: `  # Start no more stages of a rollout
  kubectl fleetwright disable tuning --context hub

  # Bring the whole fleet to rest, and cut no stage short
  kubectl fleetwright disable --all --context hub`,
	},
	{
		verb: "enable", field: disabled,
		short: "Undo disable", about: aboutDisabled,
		example: `  # Let a disabled rollout go on
  kubectl fleetwright enable tuning --context hub`,
	},
}

// Commands returns the four commands.
func Commands(clusters *cluster.Flags) (commands []*cobra.Command) {
	for _, f := range flips {
		commands = append(commands, newCommand(f, clusters))
	}
	return commands
}

func newCommand(f flip, clusters *cluster.Flags) *cobra.Command {
	s := &switcher{flip: f, clusters: clusters}
	action := "Clears"
	if f.on {
		action = "Sets"
	}
	command := &cobra.Command{
		Use:     f.verb + " ROLLOUT...",
		Short:   f.short,
		Long:    fmt.Sprintf("%s spec.%s of each PackageRollout, on the hub.\n\n%s\n%s", action, f.field, f.about, aboutResuming),
		Example: f.example,
		Args:    s.checkArgs,
		RunE:    s.run,
		ValidArgsFunction: func(command *cobra.Command, named []string, prefix string) ([]string, cobra.ShellCompDirective) {
			if s.all {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return clusters.CompleteRollouts(command, s.role(), named, prefix)
		},
	}
	s.confirm.AddTo(command)
	set, undo := f.field.verbs()
	command.Long += "\n\n" + fmt.Sprintf(aboutAll, undo, set, f.field)
	all := "Act on every rollout that the hub has now."
	if f.field == paused {
		command.Long += "\n\n" + aboutLocal
		command.Flags().BoolVar(&s.local, "local", false, "Act on this spoke alone, through the annotation fleetwright.dev/paused on its SpokeRollouts.")
		all += " With --local, act on the Namespace fleetwright-system, whose annotation holds future ones too."
	}
	command.Flags().BoolVar(&s.all, "all", false, all)
	return command
}

func (s *switcher) role() cluster.Role {
	if s.local {
		return cluster.Spoke
	}
	return cluster.Hub
}

func (s *switcher) checkArgs(_ *cobra.Command, names []string) error {
	switch {
	case s.all && len(names) > 0:
		return usage.Errorf("give either --all or the names of rollouts")
	case !s.all && len(names) == 0:
		return usage.Errorf("name at least one rollout")
	}
	return nil
}

// run goes on after a failure: a misspelt name must not leave the other rollouts running.
func (s *switcher) run(command *cobra.Command, names []string) error {
	c, err := s.clusters.Connect(s.role(), command.ErrOrStderr())
	if errors.Is(err, cluster.ErrWrongRole) && s.field == paused && !s.local {
		return fmt.Errorf("%w, or add --local to %s on a spoke", err, s.verb)
	}
	if err != nil {
		return err
	}
	s.cluster, s.out, s.errOut = c, command.OutOrStdout(), command.ErrOrStderr()
	switch {
	case s.all && s.local:
		return s.flipNamespace(command.Context())
	case s.all:
		return s.flipAllOnHub(command.Context())
	}
	flipOne := s.flipOnHub
	if s.local {
		flipOne = s.flipOnSpoke
	}
	var errs []error
	for _, name := range names {
		errs = append(errs, flipOne(command.Context(), name))
	}
	return errors.Join(errs...)
}
