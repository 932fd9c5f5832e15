package revisions

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"fleetwright.dev/fleetwright/api/v1alpha1"
	"fleetwright.dev/fleetwright/cli/action"
	"fleetwright.dev/fleetwright/cli/cluster"
	"fleetwright.dev/fleetwright/cli/confirm"
	"fleetwright.dev/fleetwright/cli/output"
	"fleetwright.dev/fleetwright/cli/usage"
)

type abort struct {
	revision int64
	confirm  confirm.Flags
	format   output.Format
}

func newAbort(clusters *cluster.Flags) *cobra.Command {
	a := &abort{}
	command := &cobra.Command{
		Use:   "abort ROLLOUT",
		Short: "Start no further stage of a revision",
		Long: `Stops a revision on every spoke, by creating a RolloutAction. Running stages finish, and no
other starts. A node that has had no stage goes back into service. A half-changed one
fails, and stays out until it takes a later revision, or is skipped or uncordoned.

Deleting the action undoes it. To stop a running stage after its step, use pause.`,
		Example: `  # Stop the present revision
  kubectl fleetwright abort tuning

  # Keep an earlier one from new nodes, on the spokes that still have it
  kubectl fleetwright abort tuning --revision 3 --yes`,
		Args:              usage.Args(1, oneRollout, "revision"),
		ValidArgsFunction: clusters.CompleteOneRollout,
		RunE:              clusters.OnHub(a.run),
	}
	command.Flags().Int64Var(&a.revision, "revision", 0, "The revision to abort. The default is the present one.")
	a.confirm.AddTo(command)
	a.format.AddTo(command, output.JSON, output.YAML)
	return command
}

func (a *abort) run(command *cobra.Command, hub *cluster.Cluster, args []string) error {
	ctx, out := command.Context(), command.OutOrStdout()
	rollout, err := hub.Rollout(ctx, args[0])
	if err != nil {
		return err
	}
	revision, err := a.choose(rollout)
	if err != nil {
		return err
	}
	existing, err := action.Select(ctx, hub, func(made *v1alpha1.RolloutAction) bool {
		return made.Spec.Type == v1alpha1.ActionAbort && made.CountsFor(rollout.Name, revision)
	})
	if err != nil {
		return err
	}
	effect := fmt.Sprintf("aborts revision %d", revision)
	if len(existing) > 0 {
		return action.ReportExisting(out, a.format, &existing[0], effect)
	}
	switch undone := rollout.Status.Rollback; {
	case undone == nil:
	case revision == rollout.Status.Revision:
		output.Warn(command.ErrOrStderr(), "revision %d was rolled back already, and the way back to revision %d goes on; to stop that, pause the rollout", revision, undone.To)
	case revision == undone.To:
		output.Warn(command.ErrOrStderr(), "this stops the rollback to revision %d, and nodes that have yet to return keep revision %d", revision, rollout.Status.Revision)
	}
	if err := a.confirm.Ask(command, fmt.Sprintf("No further stage of revision %d of rollout %s will start, on any spoke. Half-changed nodes will stay out of service.", revision, rollout.Name)); err != nil {
		return err
	}
	made, err := action.Create(ctx, hub, a.confirm.DryRun, rollout, v1alpha1.RolloutActionSpec{Type: v1alpha1.ActionAbort, Revision: revision})
	if err != nil {
		return err
	}
	return action.Report(out, a.format, a.confirm.DryRun, made, effect)
}

// choose takes an invalid rollout too, since its started nodes go on.
func (a *abort) choose(rollout *v1alpha1.PackageRollout) (int64, error) {
	switch present := rollout.Status.Revision; {
	case present == 0:
		return 0, fmt.Errorf("rollout %s has no revision", rollout.Name)
	case a.revision > present:
		return 0, fmt.Errorf("rollout %s has no revision %d; it is at %d", rollout.Name, a.revision, present)
	case a.revision == 0 && !rollout.Observed():
		return 0, fmt.Errorf("the hub has yet to read the latest edit of rollout %s, which may be a new revision; try again, or name revision %d with --revision", rollout.Name, present)
	default:
		return cmp.Or(a.revision, present), nil
	}
}
