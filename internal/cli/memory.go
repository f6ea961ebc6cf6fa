package cli

import "runtime"

// collectLessOften holds a block that is never touched. The collector counts it, and so waits longer.
// Unlike a higher GOGC, that costs a fixed amount of memory however large the input is.
func collectLessOften() (release func()) {
	block := make([]byte, 64<<20)
	return func() { runtime.KeepAlive(block) }
}
