package pods_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/atoll-fleet/atoll/internal/pods"
)

func TestBestIsWhatDecideChooses(t *testing.T) {
	random, cluster := rand.New(rand.NewPCG(1, 1)), pods.NewCluster()
	var placed []*pods.Occupant
	for step := range 3000 {
		name := fmt.Sprint("n", random.IntN(8))
		switch random.IntN(40) {
		case 0:
			cluster.RemoveNode(name)
		case 1, 2:
			cluster.SetNode(node(name, fmt.Sprintf("cpu=%d memory=%dGi example.com/gpu=2", 2+random.IntN(8), 2+random.IntN(8))))
		}
		if len(placed) > 0 && random.IntN(3) == 0 {
			cluster.Vacate(placed[0])
			placed = placed[1:]
		}
		changes := [][]podChange{nil, nil, {hostPort(80)}, {app("web"), shuns("web", hostKey)}, {app("web")}}[random.IntN(5)]
		p := pod("new", 0, []string{"", "cpu=1", "cpu=500m memory=2Gi", "cpu=1 example.com/gpu=1"}[random.IntN(4)], changes...)
		model := pods.NewModel(p)
		got, want := cluster.Best(model), cluster.Decide(p, pods.Options{DisablePreemption: true}).Node
		if got != want {
			t.Fatalf("step %d: the best node is %q, but Decide chooses %q", step, got, want)
		}
		if got != "" {
			placed = append(placed, cluster.OccupyAs(model, got))
		}
	}
	if cluster.Vacate(placed...); cluster.Remembered() != 0 {
		t.Errorf("%d entries are left without any pod", cluster.Remembered())
	}
}
