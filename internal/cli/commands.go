package cli

import "github.com/spf13/cobra"

var commands = []func(*app) *cobra.Command{
	// Preview.
	newRenderCommand,
	newExplainCommand,
	newDiffCommand,
	newQoSCommand,
	newPressureCommand,
	newPlanCommand,
	newSnapshotCommand,

	// Templates and Atoll's kinds.
	newInstallCommand,
	newUninstallCommand,
	newApplyCommand,
	newSubscribeCommand,
	newGetCommand,
	newDeleteCommand,
	newEditCommand,
	newPatchCommand,
	newScaleCommand,

	// Subscriptions.
	newStatusCommand,
	newSyncCommand,
	newRebalanceCommand,
	newPromoteCommand,
	newAbortCommand,
	newHistoryCommand,
	newRollbackCommand,
	newResumeCommand,

	// The hub.
	newDemoCommand,
	newDashboardCommand,
	newDoctorCommand,
	newHubCommand,
	newUpCommand,
	newBackupCommand,
	newRestoreCommand,
	newImportCommand,

	// Members.
	newJoinCommand,
	newTokenCommand,
	newAgentCommand,
	newLeaveCommand,
	newClustersCommand,
	newKubeconfigCommand,
	newCordonCommand,
	newUncordonCommand,
	newDrainCommand,
	newSandboxCommand,

	// The program itself.
	newVersionCommand,
	newCompletionCommand,
}
