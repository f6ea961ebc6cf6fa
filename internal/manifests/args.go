package manifests

import (
	"fmt"
	"slices"
	"strings"
)

// ownFlags are those that the manifests set. The probes, the Service and the volumes rely on them.
func (c Component) ownFlags() []string {
	common := []string{"leader-elect", "identity", "health-addr", "metrics-addr"}
	if c == ComponentHub {
		return append(common, "gateway-addr", "gateway-peer-addr", "gateway-url")
	}
	return append(common, "name", "bootstrap-kubeconfig", "tunnel")
}

func splitFlag(arg string) (name, value string, isFlag bool) {
	rest, isFlag := strings.CutPrefix(arg, "--")
	name, value, _ = strings.Cut(rest, "=")
	return name, value, isFlag && name != ""
}

func (c Component) checkExtraArgs(args []string) error {
	for _, arg := range args {
		name, _, isFlag := splitFlag(arg)
		if !isFlag {
			return fmt.Errorf("the extra argument %q is not of the form --FLAG or --FLAG=VALUE", arg)
		}
		if slices.Contains(c.ownFlags(), name) {
			return fmt.Errorf("the extra argument %q repeats --%s, which the installation sets itself; leave it out", arg, name)
		}
	}
	return nil
}
