package apiserver

import (
	"fmt"
	"os"

	"k8s.io/apiserver/pkg/apis/audit"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/apiserver/pkg/audit/policy"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/server"
	auditlog "k8s.io/apiserver/plugin/pkg/audit/log"
)

// auditWrites appends to the file who wrote what, without the objects. Reviews change nothing and are left out.
func auditWrites(config *server.Config, path string) (closeLog func(), err error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("open the audit log: %w", err)
	}
	config.AuditBackend = auditlog.NewBackend(file, auditlog.FormatJson, auditv1.SchemeGroupVersion)
	config.AuditPolicyRuleEvaluator = policy.NewPolicyRuleEvaluator(&audit.Policy{
		OmitStages: []audit.Stage{audit.StageRequestReceived},
		Rules: []audit.PolicyRule{
			{Level: audit.LevelNone, Users: []string{user.APIServerUser}},
			{Level: audit.LevelNone, Resources: []audit.GroupResources{{Group: "authentication.k8s.io"}, {Group: "authorization.k8s.io"}}},
			{Level: audit.LevelMetadata, Verbs: []string{"create", "update", "patch", "delete", "deletecollection"}},
		},
	})
	return func() { _ = file.Close() }, nil // each line was written, or its error logged, as it came
}
