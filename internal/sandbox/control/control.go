// Package control carries requests to a running sandbox through its hub's API, so that a kubeconfig is all that a command needs.
//
// A request is a ConfigMap in kube-system. The sandbox acts on it and adds the answer, and the caller deletes it.
package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// signName names the ConfigMap that says that the hub has a sandbox, and in which format it takes requests.
	signName     = "atoll-sandbox"
	requestLabel = "sandbox.clusternet.io/request"

	keyFormat, keyRequest, keyAnswer = "format", "request", "answer"
	format                           = "1"

	answerTimeout = time.Minute
)

// Verb is what a Request asks for.
type Verb string

// The verbs.
const (
	List       Verb = "list"
	AddNode    Verb = "add-node"
	Disconnect Verb = "disconnect"
	Reconnect  Verb = "reconnect"
)

// Request is one thing for the sandbox to do.
type Request struct {
	Verb    Verb   `json:"verb"`
	Cluster string `json:"cluster,omitempty"`
	// Node goes with AddNode. Without a name, it gets the first free one.
	Node Node `json:"node,omitzero"`
}

// Node is a simulated machine.
type Node struct {
	Name   string            `json:"name"`
	CPU    resource.Quantity `json:"cpu"`
	Memory resource.Quantity `json:"memory"`
	Labels map[string]string `json:"labels,omitempty"`
}

// State says whether a simulated cluster can be reached.
type State string

// The states. A Stopped cluster was not started with the hub, but its data is kept.
const (
	Connected    State = "Connected"
	Disconnected State = "Disconnected"
	Stopped      State = "Stopped"
)

// Cluster is a simulated cluster. One that is Stopped shows neither server nor nodes.
type Cluster struct {
	Name   string `json:"name"`
	State  State  `json:"state"`
	Server string `json:"server,omitempty"`
	Nodes  []Node `json:"nodes"`
}

// Answer is the outcome of a Request.
type Answer struct {
	// Changed is false if things already were as asked.
	Changed  bool      `json:"changed,omitempty"`
	Node     string    `json:"node,omitempty"`
	Clusters []Cluster `json:"clusters,omitempty"`
}

type reply struct {
	Answer
	Error string `json:"error,omitempty"`
}

// Ask has the hub's sandbox carry out a request, and returns once it has.
func Ask(ctx context.Context, hub client.Client, request Request) (Answer, error) {
	sign := newSign()
	switch err := hub.Get(ctx, client.ObjectKeyFromObject(sign), sign); {
	case apierrors.IsNotFound(err):
		return Answer{}, errors.New("this hub runs no sandbox; start one with 'atoll up --sandbox N', or choose the hub with --kubeconfig and --context")
	case err != nil:
		return Answer{}, fmt.Errorf("look for the sandbox: %w", err)
	case sign.Data[keyFormat] != format:
		return Answer{}, errors.New("another release of Atoll runs the sandbox; use that one for this command too")
	}
	text, err := json.Marshal(request)
	if err != nil {
		return Answer{}, err
	}
	letter := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: sign.Namespace, GenerateName: signName + "-", Labels: map[string]string{requestLabel: "true"}},
		Data:       map[string]string{keyRequest: string(text)},
	}
	if err := hub.Create(ctx, letter); err != nil {
		return Answer{}, fmt.Errorf("ask the sandbox: %w", err)
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_ = hub.Delete(ctx, letter) // else the sandbox does, at a later start
	}()
	return awaitAnswer(ctx, hub, letter)
}

func awaitAnswer(ctx context.Context, hub client.Reader, letter *corev1.ConfigMap) (Answer, error) {
	err := wait.PollUntilContextTimeout(ctx, 25*time.Millisecond, answerTimeout, false, func(ctx context.Context) (bool, error) {
		err := hub.Get(ctx, client.ObjectKeyFromObject(letter), letter)
		return letter.Data[keyAnswer] != "", err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return Answer{}, fmt.Errorf("the sandbox did not answer within %s; check that 'atoll up --sandbox N' is running", answerTimeout)
	}
	if err != nil {
		return Answer{}, fmt.Errorf("wait for the sandbox: %w", err)
	}
	var r reply
	if err := json.Unmarshal([]byte(letter.Data[keyAnswer]), &r); err != nil {
		return Answer{}, fmt.Errorf("read the sandbox's answer: %w", err)
	}
	if r.Error != "" {
		return Answer{}, errors.New(r.Error)
	}
	return r.Answer, nil
}

func newSign() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: signName}}
}
