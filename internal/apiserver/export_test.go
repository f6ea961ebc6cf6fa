package apiserver

import "time"

func (c Config) CompactingEvery(interval time.Duration) Config {
	c.compactEvery = interval
	return c
}
