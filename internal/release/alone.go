package release

// DecidesByCluster tells whether what one cluster is due for owes nothing to the others.
func (s *Subject) DecidesByCluster() bool {
	return s.invalid == nil && s.strategy == nil && s.rules.Dividing == "" && !s.rules.Chooses() && !s.Renderer.HasCharts() && s.Subscription.DeletionTimestamp == nil
}

// StandsAlone tells whether a step that was planned for its cluster alone is also in the plan for the whole fleet.
// For a new cluster, that depends on removals elsewhere: placing says that the whole plan has let new clusters in.
func (s *Subject) StandsAlone(step *Step, placing bool) bool {
	return s.DecidesByCluster() && (step.Action == Move || step.Action == Restamp) && !step.Drops && (step.Placed() || placing)
}
