package cli

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/atoll-fleet/atoll/internal/pods/qos"
)

// parseBytes reads a size as Kubernetes writes it.
func parseBytes(text string) (int64, error) {
	amount, err := resource.ParseQuantity(text)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%q is not a size; write it like 512Mi or 2Gi", text)
	case strings.HasSuffix(text, "m"):
		return 0, fmt.Errorf("%s means thousandths of a byte; did you mean %sMi?", text, strings.TrimSuffix(text, "m"))
	case amount.Sign() < 0 || amount.AsApproximateFloat64() > qos.MaxAmount:
		return 0, fmt.Errorf("%s is not between 0 and %s", text, bytesText(qos.MaxAmount))
	}
	return amount.Value(), nil
}

// bytesFlag is a machine's memory.
type bytesFlag int64

func (f *bytesFlag) Type() string { return "size" }

func (f *bytesFlag) String() string { return bytesText(int64(*f)) }

func (f *bytesFlag) Set(text string) error {
	bytes, err := parseBytes(text)
	if err == nil && bytes < 1<<20 {
		return fmt.Errorf("no node has only %d bytes; give a size with its unit, such as 32Gi", bytes)
	}
	*f = bytesFlag(bytes)
	return err
}

// thresholdFlag is a size or a percentage, as in the kubelet's evictionHard.
type thresholdFlag struct{ qos.Threshold }

func (f *thresholdFlag) Type() string { return "size|percent" }

func (f *thresholdFlag) String() string {
	if f.Percent > 0 {
		return fmt.Sprintf("%g%%", f.Percent)
	}
	return bytesText(f.Bytes)
}

func (f *thresholdFlag) Set(text string) (err error) {
	f.Threshold = qos.Threshold{}
	number, isPercent := strings.CutSuffix(text, "%")
	if !isPercent {
		f.Bytes, err = parseBytes(text)
		return err
	}
	if f.Percent, err = strconv.ParseFloat(number, 64); err != nil || math.IsNaN(f.Percent) || f.Percent < 0 || f.Percent >= 100 {
		return errors.New("give a percentage from 0% to below 100%")
	}
	return nil
}

// bytesText rounds to a tenth of a binary unit.
func bytesText(bytes int64) string {
	value, unit := float64(bytes), ""
	for _, larger := range []string{"Ki", "Mi", "Gi", "Ti", "Pi"} {
		if math.Abs(value) >= 1024 {
			value, unit = value/1024, larger
		}
	}
	return strconv.FormatFloat(math.Round(value*10)/10, 'f', -1, 64) + unit
}

func milliCPUText(milliCPU int64) string {
	return resource.NewMilliQuantity(milliCPU, resource.DecimalSI).String()
}
