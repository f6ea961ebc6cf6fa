// Tiny stands in for Atoll where a real build would take minutes.
package main

import "github.com/atoll-fleet/atoll/internal/version"

func main() { println(version.Get().Version) }
