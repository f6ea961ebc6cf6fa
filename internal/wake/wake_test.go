package wake_test

import (
	"fmt"
	"math"
	"time"

	"github.com/atoll-fleet/atoll/internal/wake"
)

func ExampleBackOff() {
	for _, failures := range []int{0, 1, 4, 5, 64, math.MaxInt} {
		fmt.Println(wake.BackOff(time.Second, failures, 30*time.Second))
	}
	// Output:
	// 1s
	// 2s
	// 16s
	// 30s
	// 30s
	// 30s
}
