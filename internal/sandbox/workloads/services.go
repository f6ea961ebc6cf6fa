package workloads

import (
	"hash/crc32"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const defaultAccount = "default"

func planNamespace(namespace *corev1.Namespace, account *corev1.ServiceAccount) (p plan) {
	if account == nil {
		p.add(create, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, Name: defaultAccount}})
	}
	return p
}

// planService gives a load balancer an address from a range that is set aside for documentation, and so leads nowhere.
func planService(service *corev1.Service, inUse func(address string) bool) plan {
	wanted, has := service.Spec.Type == corev1.ServiceTypeLoadBalancer, len(service.Status.LoadBalancer.Ingress) > 0
	if wanted == has {
		return plan{}
	}
	next := service.DeepCopy()
	next.Status.LoadBalancer.Ingress = nil
	// Starting from the name keeps Services that come together apart. Once all addresses are in use, they are shared.
	const hosts = 254
	start := crc32.ChecksumIEEE([]byte(service.Namespace+"/"+service.Name)) % hosts
	for i := uint32(0); wanted && i < hosts; i++ {
		address := "203.0.113." + strconv.Itoa(int((start+i)%hosts+1))
		next.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: address, IPMode: ptr.To(corev1.LoadBalancerIPModeVIP)}}
		if !inUse(address) {
			break
		}
	}
	return plan{status: next}
}

// planClaim grants whatever a claim asks for. No volume stands behind it.
func planClaim(claim *corev1.PersistentVolumeClaim) plan {
	next := claim.DeepCopy()
	next.Status.Phase, next.Status.AccessModes, next.Status.Capacity = corev1.ClaimBound, claim.Spec.AccessModes, claim.Spec.Resources.Requests
	return plan{status: next}
}
