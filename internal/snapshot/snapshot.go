// Package snapshot reads and writes the state of a cluster that scheduling and node pressure depend on, in the form that
// kubectl prints. Both directions are streamed, and both keep only the fields that are needed, none of which holds a secret.
package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	// MaxBytes bounds the text of one input, after decompression.
	MaxBytes int64 = 4 << 30
	// MaxObjectBytes bounds the text of one object. etcd stores 1.5 MiB at most, to which indentation adds.
	MaxObjectBytes = 16 << 20
)

// Read passes the objects of one input to visit, as a Reader does.
func Read(r io.Reader, name string, visit func(runtime.Object) error) error {
	reader := Reader{Visit: visit}
	if err := reader.Read(context.Background(), r, name); err != nil {
		return err
	}
	return reader.Finish()
}

// Reader joins inputs into one snapshot. Of an object that it has passed on, it remembers only the name.
type Reader struct {
	// Visit is given each object of the Kinds once, the first that bears its name, and may keep it.
	// Objects come in their order, except that pods which state no priority wait for Finish.
	Visit func(runtime.Object) error
	// Warn, if set, is told of what is probably a mistake.
	Warn func(message string)
	// Classes may be named by pods that state no priority, as may those of the snapshot.
	Classes []*schedulingv1.PriorityClass

	inputs int
	// seen holds the number of the input that each object came from.
	seen map[identity]int
	// hosts holds one pod for each node that pods are bound to.
	hosts    map[string]identity
	classes  []*schedulingv1.PriorityClass
	unranked []unrankedPod
	nodes    int
	warnings int
}

type identity struct {
	kind            *Kind
	namespace, name string
}

func (id identity) String() string {
	switch {
	case id.name == "":
		return id.kind.Name
	case id.namespace == "":
		return fmt.Sprintf("%s %.253s", id.kind.Name, id.name)
	}
	return fmt.Sprintf("%s %.63s/%.253s", id.kind.Name, id.namespace, id.name)
}

// Read reads JSON or YAML, which may be compressed with gzip. After an error, one more read of input may be under way.
func (r *Reader) Read(ctx context.Context, input io.Reader, name string) error {
	return r.read(ctx, input, name, func(string) error {
		return errors.New("the list is only one page of a longer one, since it has metadata.continue; fetch it without a limit")
	})
}

// ReadPage reads one page of an API server's list, and returns the token that asks for the next, if there is one.
func (r *Reader) ReadPage(ctx context.Context, page io.Reader, name string) (next string, err error) {
	err = r.read(ctx, page, name, func(token string) error {
		next = token
		return nil
	})
	return next, err
}

func (r *Reader) read(ctx context.Context, input io.Reader, name string, continues func(token string) error) error {
	r.inputs++
	if r.seen == nil {
		r.seen, r.hosts = map[identity]int{}, map[string]identity{}
	}
	lists := listReader{continues: continues, accept: func(e entry) error { return r.accept(e, name) }}
	err := decodeStream(ctx, input, lists.take)
	if located, is := errors.AsType[*fault](err); is {
		return fmt.Errorf("%s: %w", located.in(name), located.error)
	}
	return err
}

func (r *Reader) accept(e entry, name string) error {
	if input, seen := r.seen[e.id]; seen {
		if input == r.inputs {
			r.warnf("%s: %s appears twice, and only the first counts", e.in(name), e.id)
		}
		return nil
	}
	r.seen[e.id] = r.inputs
	if e.warning != "" {
		r.warnf("%s: %s: %s", e.in(name), e.id, e.warning)
	}
	switch object := e.object.(type) {
	case *corev1.Node:
		r.nodes++
	case *schedulingv1.PriorityClass:
		r.classes = append(r.classes, object.DeepCopy())
	case *corev1.Pod:
		if _, known := r.hosts[object.Spec.NodeName]; !known && object.Spec.NodeName != "" {
			r.hosts[object.Spec.NodeName] = e.id
		}
		// A default class that came after a pod does not apply to it.
		if object.Spec.Priority == nil && (object.Spec.PriorityClassName != "" || object.UID == "") {
			return r.postpone(object, e.in(name))
		}
	}
	return r.Visit(e.object)
}

// Nodes counts the nodes read so far.
func (r *Reader) Nodes() int { return r.nodes }

// Finish follows the last input.
func (r *Reader) Finish() error {
	for _, host := range slices.Sorted(maps.Keys(r.hosts)) {
		if _, exists := r.seen[identity{kind: nodeKind, name: host}]; !exists {
			r.warnf("%s is bound to the node %.253q, which is not in the snapshot", r.hosts[host], host)
		}
	}
	if r.warnings > maxWarnings && r.Warn != nil {
		r.Warn(fmt.Sprintf("%d more warnings about the snapshot are not shown", r.warnings-maxWarnings))
	}
	return r.rankPods()
}

const maxWarnings = 10

func (r *Reader) warnf(format string, args ...any) {
	if r.warnings++; r.warnings <= maxWarnings && r.Warn != nil {
		r.Warn(fmt.Sprintf(format, args...))
	}
}

// position is a place in an input. Items count from 1, and only in JSON, which may be all on one line.
type position struct{ line, item int }

func (p position) in(name string) string {
	if p.line > 0 {
		name = fmt.Sprintf("%s:%d", name, p.line)
	}
	if p.item > 0 {
		name = fmt.Sprintf("%s: item %d", name, p.item)
	}
	return name
}

// fault is an error of the input, as opposed to one of Visit.
type fault struct {
	position
	error
}

func (p position) faultf(format string, args ...any) error {
	return &fault{p, fmt.Errorf(format, args...)}
}
