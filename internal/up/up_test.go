package up

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

func TestRenewalKeepsTheUsersContextAndNamespace(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	write := func(certificate string) {
		server := &rest.Config{Host: "https://127.0.0.1:1", TLSClientConfig: rest.TLSClientConfig{CertData: []byte(certificate)}}
		if err := updateKubeconfig(path, map[string]*rest.Config{hubContext: server, "cluster-01": server}); err != nil {
			t.Fatal(err)
		}
	}
	write("old")
	file, err := clientcmd.LoadFromFile(path)
	if err != nil || file.CurrentContext != hubContext {
		t.Fatalf("got %v, %v", file, err)
	}
	file.CurrentContext, file.Contexts["cluster-01"].Namespace = "cluster-01", "shop"
	if err := clientcmd.WriteToFile(*file, path); err != nil {
		t.Fatal(err)
	}
	write("new")
	if file, err = clientcmd.LoadFromFile(path); err != nil {
		t.Fatal(err)
	}
	if file.CurrentContext != "cluster-01" || file.Contexts["cluster-01"].Namespace != "shop" || string(file.AuthInfos[hubContext].ClientCertificateData) != "new" {
		t.Errorf("got %+v", file)
	}
}

func TestReachedAt(t *testing.T) {
	own, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		listen, bound, url string
		hosts              []string
	}{
		{"", "127.0.0.1", "https://127.0.0.1:6443", []string{"san"}},
		{":6443", "::", "https://127.0.0.1:6443", []string{"san", strings.ToLower(own)}},
		{"0.0.0.0:0", "0.0.0.0", "https://127.0.0.1:6443", []string{"san", strings.ToLower(own)}},
		{"hub.example.com:6443", "192.0.2.1", "https://hub.example.com:6443", []string{"san", "hub.example.com"}},
		{"[2001:db8::1]:6443", "2001:db8::1", "https://[2001:db8::1]:6443", []string{"san", "2001:db8::1"}},
	} {
		url, hosts := reachedAt(Options{Listen: c.listen, TLSNames: []string{"san"}}, &net.TCPAddr{IP: net.ParseIP(c.bound), Port: 6443})
		if url != c.url || !slices.Equal(hosts, c.hosts) {
			t.Errorf("--listen %q: got %s and %v", c.listen, url, hosts)
		}
	}
}
