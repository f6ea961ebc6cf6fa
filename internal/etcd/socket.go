package etcd

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
)

// maxSocketPath is the limit of macOS. Linux's is four bytes more.
const maxSocketPath = 103

// Share also serves an embedded etcd on a Unix socket, until Close. Nothing but file
// permissions guards it, so its folder must be private. The caller removes the file.
func (s *Store) Share(path string) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return withShortPath(path, func(short string) error {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: short})
		if err != nil {
			return err
		}
		listener.SetUnlinkOnClose(false)
		if err := os.Chmod(path, 0o600); err != nil {
			return errors.Join(err, listener.Close())
		}
		go func() { _ = s.server.grpc.Serve(listener) }() // it returns when stopped
		return nil
	})
}

// Attach reaches an etcd that another process shares. The connection is not made again once
// it is lost: gone is called, so that the caller need not wait for a process that has ended.
func Attach(ctx context.Context, path string, gone func()) (*Store, error) {
	connections := make(chan net.Conn, 1)
	err := withShortPath(path, func(short string) error {
		connection, err := new(net.Dialer).DialContext(ctx, "unix", short)
		connections <- connection
		return err
	})
	if err != nil {
		return nil, err
	}
	return dialed(func(context.Context) (net.Conn, error) {
		select {
		case connection := <-connections:
			return connection, nil
		default:
			gone()
			return nil, net.ErrClosed
		}
	})
}

// withShortPath calls use with a name for path that fits in a socket address.
func withShortPath(path string, use func(string) error) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	if len(path) <= maxSocketPath {
		return use(path)
	}
	temp, err := os.MkdirTemp("", "atoll-")
	if err != nil {
		return err
	}
	link := filepath.Join(temp, "d")
	if err = os.Symlink(filepath.Dir(path), link); err == nil {
		err = use(filepath.Join(link, filepath.Base(path)))
	}
	return errors.Join(err, os.RemoveAll(temp))
}
