package up

import (
	"net"
	"testing"
)

func TestWhereTheGatewayIsPublished(t *testing.T) {
	for _, c := range []struct {
		bound string
		hosts []string
		want  string
	}{
		{"127.0.0.1", []string{"hub.example"}, "127.0.0.1:1"},
		{"::", []string{"*.example", "hub.example", "machine"}, "hub.example:1"},
		{"::", nil, "127.0.0.1:1"},
		{"fd00::1", nil, "[fd00::1]:1"},
	} {
		if got := gatewayAt(&net.TCPAddr{IP: net.ParseIP(c.bound), Port: 1}, c.hosts); got != c.want {
			t.Errorf("bound to %s, with the names %v: %s, want %s", c.bound, c.hosts, got, c.want)
		}
	}
}

func TestTheGatewayKeepsItsPortOrFindsAnother(t *testing.T) {
	hub := &net.TCPAddr{IP: net.ParseIP(loopback), Port: 65535} // which has no next port
	open := func(remembered int) (port int, closePort func() error) {
		listener, err := listenForGateway("", hub, remembered)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() }) // it may be closed already
		return listener.Addr().(*net.TCPAddr).Port, listener.Close
	}
	first, closeFirst := open(0)
	if second, _ := open(first); second == first {
		t.Errorf("port %d was given twice", first)
	}
	if err := closeFirst(); err != nil {
		t.Fatal(err)
	}
	if again, _ := open(first); again != first {
		t.Errorf("it moved from %d to %d", first, again)
	}
}
