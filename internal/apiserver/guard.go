package apiserver

import (
	"context"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/namespace/lifecycle"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
)

func isHealthCheck(path string) bool {
	return path == "/healthz" || path == "/livez" || path == "/readyz"
}

// authenticate lets health checks in as the anonymous user, and nothing else that next does not accept.
func authenticate(next authenticator.Request) authenticator.Request {
	return authenticator.RequestFunc(func(r *http.Request) (*authenticator.Response, bool, error) {
		response, ok, err := next.AuthenticateRequest(r)
		if ok || !isHealthCheck(r.URL.Path) {
			return response, ok, err
		}
		audiences, _ := authenticator.AudiencesFrom(r.Context())
		anonymous := &user.DefaultInfo{Name: user.Anonymous, Groups: []string{user.AllUnauthenticated}}
		return &authenticator.Response{User: anonymous, Audiences: audiences}, true, nil
	})
}

func authorize(next authorizer.Authorizer) authorizer.Authorizer {
	return authorizer.AuthorizerFunc(func(ctx context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
		if !a.IsResourceRequest() && isHealthCheck(a.GetPath()) || slices.Contains(a.GetUser().GetGroups(), user.SystemPrivilegedGroup) {
			return authorizer.DecisionAllow, "", nil
		}
		return next.Authorize(ctx, a)
	})
}

func (s *Server) admission(undeletable sets.Set[string]) (admission.Interface, error) {
	namespaces, err := lifecycle.NewLifecycle(undeletable)
	if err != nil {
		return nil, err
	}
	namespaces.SetExternalKubeClientSet(s.env.Client)
	namespaces.SetExternalKubeInformerFactory(s.env.Informers)
	plugins := []admission.Interface{namespaces}
	for _, build := range s.config.Admission {
		plugin, err := build(s.env)
		if err != nil {
			return nil, err
		}
		plugins = append(plugins, plugin)
	}
	if s.access.Admission != nil {
		plugins = append(plugins, s.access.Admission)
	}
	return admission.NewChainHandler(plugins...), nil
}
