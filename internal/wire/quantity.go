package wire

import (
	"bytes"
	"encoding/json"
	"errors"
)

// modestQuantities tells whether a report's quantities are safe to parse, which takes time and memory in proportion to an exponent.
func modestQuantities(report string) bool {
	var shape struct {
		Capacity struct{ Allocatable, Requested, Limits, LargestFree map[string]modest }
	}
	return json.Unmarshal([]byte(report), &shape) == nil
}

type modest struct{}

func (*modest) UnmarshalJSON(text []byte) error {
	if e := bytes.IndexAny(text, "eE"); len(text) > 100 || e >= 0 && len(bytes.TrimRight(text[e:], `"`)) > len("e-99") {
		return errors.New("the quantity is out of range")
	}
	return nil
}
