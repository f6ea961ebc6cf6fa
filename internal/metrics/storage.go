package metrics

import "github.com/prometheus/client_golang/prometheus"

var (
	storageUsed  = prometheus.NewDesc("atoll_storage_used_bytes", "How much of the embedded etcd's database holds data.", nil, nil)
	storageQuota = prometheus.NewDesc("atoll_storage_quota_bytes", "The size at which the embedded etcd refuses writes.", nil, nil)
)

// Storage returns the metrics of an embedded etcd. There are none while usage gives no quota.
func Storage(usage func() (used, quota int64)) prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		if used, quota := usage(); quota > 0 {
			out <- gauge(storageUsed, float64(used))
			out <- gauge(storageQuota, float64(quota))
		}
	})
}
