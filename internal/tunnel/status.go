package tunnel

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
)

var reasons = map[int]metav1.StatusReason{
	http.StatusBadRequest:         metav1.StatusReasonBadRequest,
	http.StatusUnauthorized:       metav1.StatusReasonUnauthorized,
	http.StatusForbidden:          metav1.StatusReasonForbidden,
	http.StatusNotFound:           metav1.StatusReasonNotFound,
	http.StatusConflict:           metav1.StatusReasonConflict,
	http.StatusServiceUnavailable: metav1.StatusReasonServiceUnavailable,
}

// Refusal returns an error in the form that Kubernetes' clients understand.
func Refusal(code int, format string, args ...any) *apierrors.StatusError {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: int32(code), Reason: reasons[code], Message: fmt.Sprintf(format, args...),
	}}
}

// Refuse answers a request with a refusal.
func Refuse(w http.ResponseWriter, request *http.Request, refusal *apierrors.StatusError) {
	// A client's first requests are for discovery, which calls any error "unknown" but does show warnings.
	if last := path.Base(request.URL.Path); last == "api" || last == "version" {
		if warning, err := utilnet.NewWarningHeader(299, "", refusal.Error()); err == nil {
			w.Header().Set("Warning", warning)
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(int(refusal.ErrStatus.Code))
	_ = json.NewEncoder(w).Encode(refusal.ErrStatus) // the client has gone
}

// refusalIn reads what Refuse wrote, or what a load balancer wrote in its place.
func refusalIn(response *http.Response) *apierrors.StatusError {
	var status metav1.Status
	if json.NewDecoder(io.LimitReader(response.Body, 1<<16)).Decode(&status) != nil || status.Message == "" {
		return Refusal(response.StatusCode, "the answer, %s, is not a gateway's; check the hub's --gateway-url, and that nothing on the way ends TLS", response.Status)
	}
	return Refusal(response.StatusCode, "%s", status.Message)
}
