package judge

import (
	"strings"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

const reasonFinalizers = "DeletionStuck"

func (o Object) command(verb string) string {
	command := "kubectl " + verb + " " + o.Resource + " " + o.Name
	if o.Namespace != "" {
		command += " -n " + o.Namespace
	}
	return command
}

func (h *hearing) objects() string {
	for _, o := range h.Objects {
		switch {
		case !o.Deleted.IsZero():
			if h.stuck(o.Deleted) {
				h.finalizers(o)
			}
		case o.Reason != appsapi.ReasonPending && o.Reason != appsapi.ReasonFetchingChart:
			// Whatever keeps a cluster from its content fails the Subscription too.
			h.find(Warning, o.Reason, objectName(o.Kind, o.Namespace, o.Name), o.command("describe"), "%s", o.Message)
		}
	}
	if len(h.findings) > 0 {
		return "some need attention"
	}
	return "no template, override or chart fails, and no deletion is stuck"
}

func (h *hearing) finalizers(o Object) {
	name, age := objectName(o.Kind, o.Namespace, o.Name), h.age(o.Deleted)
	if len(o.Finalizers) == 0 {
		h.find(Failure, reasonFinalizers, name, o.command("describe"), "its deletion began %s ago, and waits for what is in it", age)
		return
	}
	h.find(Failure, reasonFinalizers, name, o.command("edit"), "its deletion began %s ago, and waits for the finalizer %s; start the controller that set it, or remove it",
		age, strings.Join(o.Finalizers, ", "))
}
