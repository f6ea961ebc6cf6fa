package phrase_test

import (
	"fmt"

	"github.com/atoll-fleet/atoll/internal/phrase"
)

func ExampleCount() {
	fmt.Println(phrase.Count(0, "pod"), "/", phrase.Count(1, "pod"), "/", phrase.Count(2, "pod"))
	// Output: 0 pods / 1 pod / 2 pods
}

func ExampleFirstFew() {
	fmt.Println(phrase.FirstFew([]string{"a", "b"}, 2))
	fmt.Println(phrase.FirstFew([]string{"a", "b", "c"}, 2))
	// Output:
	// a, b
	// a, b and 1 more
}

func ExampleSample() {
	fmt.Println(phrase.Sample([]int{80, 443}, 5, 10))
	// Output: 80, 443 and 8 more
}
