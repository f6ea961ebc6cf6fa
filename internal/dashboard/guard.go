package dashboard

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/url"
	"strings"
	"sync"
)

// contentPolicy allows the page's own files, and no string to become markup or code.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// fence turns away other sites, also one whose name was made to resolve to loopback. The port is
// not compared, since a forwarded one may differ.
func fence(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cache-Control", "no-store")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		switch origin := r.Header.Get("Origin"); {
		case !isLoopback((&url.URL{Host: r.Host}).Hostname()):
			http.Error(w, "The dashboard answers only to localhost and loopback addresses.", http.StatusForbidden)
		case origin != "" && origin != "http://"+r.Host:
			http.Error(w, "The dashboard answers only its own page.", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// guard exchanges a token, once, for a session. That travels in a header: a browser would send a cookie to every port of the host.
type guard struct {
	renewed func()

	mu       sync.Mutex
	token    string
	sessions map[[sha256.Size]byte]bool
}

func newGuard(renewed func()) *guard {
	return &guard{renewed: renewed, token: rand.Text(), sessions: map[[sha256.Size]byte]bool{}}
}

func (g *guard) currentToken() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.token
}

func bearerOf(r *http.Request) []byte {
	return []byte(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
}

func (g *guard) exchange(w http.ResponseWriter, r *http.Request) {
	session := rand.Text()
	g.mu.Lock()
	valid := subtle.ConstantTimeCompare(bearerOf(r), []byte(g.token)) == 1
	if valid {
		g.token, g.sessions[sha256.Sum256([]byte(session))] = rand.Text(), true
	}
	g.mu.Unlock()
	if !valid {
		writeJSON(w, http.StatusUnauthorized, failure{"This link was used before, or is from an earlier run."})
		return
	}
	g.renewed()
	writeJSON(w, http.StatusOK, map[string]string{"session": session})
}

func (g *guard) admit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.mu.Lock()
		known := g.sessions[sha256.Sum256(bearerOf(r))]
		g.mu.Unlock()
		if !known {
			writeJSON(w, http.StatusUnauthorized, failure{"This browser has no session with the dashboard."})
			return
		}
		next.ServeHTTP(w, r)
	})
}
