package auth_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/atoll-fleet/atoll/internal/apiserver/auth"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

// TestTheManual runs the commands of docs/access.md as they stand.
func TestTheManual(t *testing.T) {
	kubectl, shell := testenv.Program(t, "kubectl"), testenv.Program(t, "sh")
	ctx, dir, s := t.Context(), t.TempDir(), start(t, auth.Options{})
	kube.InstallCRDs(t, &kube.APIServer{Config: s.admin()})
	must(connect(s.admin()).CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "clusternet-reserved"}}, metav1.CreateOptions{}))
	kubeconfig := filepath.Join(dir, "kubeconfig")
	if err := clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"hub": {Server: s.admin().Host, CertificateAuthorityData: s.CABundle()}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"hub": {ClientCertificateData: s.Admin().Certificate, ClientKeyData: s.Admin().Key}},
		Contexts:       map[string]*clientcmdapi.Context{"hub": {Cluster: "hub", AuthInfo: "hub"}},
		CurrentContext: "hub",
	}, kubeconfig); err != nil {
		t.Fatal(err)
	}
	run := func(script string) string {
		t.Helper()
		cmd := exec.CommandContext(ctx, shell, "-ec", script)
		cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "KUBECONFIG=" + kubeconfig, "PATH=" + filepath.Dir(kubectl)}
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s\n%v: %s", script, err, output)
		}
		return string(output)
	}
	manual := must(os.ReadFile(filepath.Join(testenv.Root(t), "docs", "access.md")))
	blocks := regexp.MustCompile("(?s)```sh\r?\n(.*?)```").FindAllStringSubmatch(string(manual), -1)
	var output string
	for _, block := range blocks[:len(blocks)-1] {
		output += run(block[1])
	}

	for _, want := range []string{"system:serviceaccount:access:colleague", `\*\.apps\.clusternet\.io .*\[get list watch\]`} {
		if !regexp.MustCompile(want).MatchString(output) {
			t.Errorf("whoami and can-i do not show %s:\n%s", want, output)
		}
	}
	config := must(clientcmd.BuildConfigFromFlags("", filepath.Join(dir, "colleague.kubeconfig")))
	if text := must(os.ReadFile(filepath.Join(dir, "colleague.kubeconfig"))); strings.Contains(string(text), "client-key") {
		t.Error("the colleague's kubeconfig holds the administrator's key")
	}
	list := func(path string) error {
		return connect(config).Discovery().RESTClient().Get().AbsPath(path).Do(ctx).Error()
	}
	const subscriptions = "/apis/apps.clusternet.io/v1alpha1/subscriptions"
	if err := list(subscriptions); err != nil {
		t.Errorf("listing Subscriptions: %v", err)
	}
	if err := list("/api/v1/secrets"); !apierrors.IsForbidden(err) {
		t.Errorf("listing Secrets: got %v", err)
	}
	if got := strings.Fields(run(`for what in "create subscriptions" "get secrets -n clusternet-east" "create managedclusters"; do
		kubectl auth can-i $what --as system:serviceaccount:access:ci || true; done`)); strings.Join(got, " ") != "yes no no" {
		t.Errorf("the CI job: got %q", got)
	}
	laptop := strings.TrimSpace(string(must(os.ReadFile(filepath.Join(dir, "laptop.token")))))
	testenv.Eventually(t, func() error { return refused(whoami(ctx, connect(s.bearer(laptop)))) })

	run(blocks[len(blocks)-1][1])
	testenv.Eventually(t, func() error { return refused("a list of Subscriptions", list(subscriptions)) })
}

func refused(answer string, err error) error {
	if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
		return nil
	}
	return errors.Join(fmt.Errorf("not refused: %s", answer), err)
}
