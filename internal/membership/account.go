package membership

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/deliver/plan"
)

const (
	// AccountNamespace holds Atoll's ServiceAccount in a member.
	AccountNamespace = plan.SystemNamespace

	// A member may grant less.
	tokenLifetime = 30 * 24 * time.Hour
	// memberTimeout bounds each request that a command makes of a member.
	memberTimeout = 15 * time.Second
)

// Identify returns a cluster's ID: the UID of its kube-system namespace.
func Identify(ctx context.Context, member kubernetes.Interface) (string, error) {
	namespace, err := systemNamespace(ctx, member)
	if err != nil {
		return "", err
	}
	return string(namespace.UID), nil
}

func systemNamespace(ctx context.Context, member kubernetes.Interface) (*corev1.Namespace, error) {
	return member.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
}

// RequestToken makes a new token for Atoll's account. Earlier ones stay valid until they expire.
func RequestToken(ctx context.Context, member corev1client.ServiceAccountsGetter, account string) (Token, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: ptr.To(int64(tokenLifetime.Seconds()))}}
	answer, err := member.ServiceAccounts(AccountNamespace).CreateToken(ctx, account, request, metav1.CreateOptions{})
	if err != nil {
		return Token{}, fmt.Errorf("request a token for ServiceAccount %s/%s: %w", AccountNamespace, account, err)
	}
	return Token{Value: answer.Status.Token, Issued: time.Now(), Expires: answer.Status.ExpirationTimestamp.Time}, nil
}

func (c Credential) client() (kubernetes.Interface, error) {
	config, err := c.Config()
	if err != nil {
		return nil, err
	}
	config.BearerToken, config.Timeout = c.Token.Value, memberTimeout
	return kubernetes.NewForConfig(config)
}

// grant makes the account and lets it administer the member.
func grant(ctx context.Context, member kubernetes.Interface, account string, dryRun []string) error {
	create := metav1.CreateOptions{DryRun: dryRun}
	labels := map[string]string{"app.kubernetes.io/name": "atoll"}
	_, err := member.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: AccountNamespace, Labels: labels}}, create)
	if client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("create namespace %s: %w", AccountNamespace, err)
	}
	named := metav1.ObjectMeta{Name: account, Labels: labels}
	_, err = member.CoreV1().ServiceAccounts(AccountNamespace).Create(ctx, &corev1.ServiceAccount{ObjectMeta: named, AutomountServiceAccountToken: ptr.To(false)}, create)
	if dryRun != nil {
		err = client.IgnoreNotFound(err) // a dry run has made no namespace
	}
	if client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("create ServiceAccount %s/%s: %w", AccountNamespace, account, err)
	}

	bindings := member.RbacV1().ClusterRoleBindings()
	subject := rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: AccountNamespace, Name: account}
	role := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"}
	// A binding that exists is kept with its role, which an administrator may have narrowed.
	binding, err := bindings.Get(ctx, account, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		_, err = bindings.Create(ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: named, RoleRef: role, Subjects: []rbacv1.Subject{subject}}, create)
	case err == nil && !slices.Contains(binding.Subjects, subject):
		binding.Subjects = append(binding.Subjects, subject)
		_, err = bindings.Update(ctx, binding, metav1.UpdateOptions{DryRun: dryRun})
	}
	if err != nil {
		return fmt.Errorf("write ClusterRoleBinding %s: %w", account, err)
	}
	return nil
}

// verify uses the credential as the hub will.
func (c Credential) verify(ctx context.Context) error {
	member, err := c.client()
	if err != nil {
		return err
	}
	// An API server learns of a new account and binding through a watch, so it may refuse at first.
	for range 50 {
		if _, err = Identify(ctx, member); !apierrors.IsUnauthorized(err) && !apierrors.IsForbidden(err) {
			break
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait.Jitter(100*time.Millisecond, 1)):
		}
	}
	return err
}

// revoke has the account delete itself, which ends all of its tokens.
func (c Credential) revoke(ctx context.Context) error {
	member, err := c.client()
	if err != nil {
		return err
	}
	if id, err := Identify(ctx, member); err != nil {
		return err
	} else if id != c.ClusterID {
		return errors.New("another cluster answers at " + c.Server)
	}
	// The second deletion is made by an account that no longer exists. An API server trusts a
	// token for ten seconds after first checking it, so a token that it has never seen gives the most time.
	if c.Token, err = RequestToken(ctx, member.CoreV1(), c.Account); err != nil {
		return err
	}
	if member, err = c.client(); err != nil {
		return err
	}
	return deleteAccount(ctx, member, c.Account)
}

func deleteAccount(ctx context.Context, member kubernetes.Interface, account string) error {
	if err := member.CoreV1().ServiceAccounts(AccountNamespace).Delete(ctx, account, metav1.DeleteOptions{}); client.IgnoreNotFound(err) != nil {
		return err
	}
	return client.IgnoreNotFound(member.RbacV1().ClusterRoleBindings().Delete(ctx, account, metav1.DeleteOptions{}))
}

func deleteAccountByHand(account string) string {
	return fmt.Sprintf("in the member, run: kubectl delete --ignore-not-found -n %s serviceaccount/%s clusterrolebinding/%[2]s", AccountNamespace, account)
}
