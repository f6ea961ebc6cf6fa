package fit

// Remembered counts the entries that are kept for objects and claims.
func (l *Ledger) Remembered() int {
	return len(l.hosts) + len(l.spaces) + len(l.owners) + len(l.classes) + len(l.claims) +
		len(l.terminating) + len(l.unbound) + len(l.unseated) + len(l.waiting) + len(l.shrinking) + l.cluster.Nodes()
}
