package node_test

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stoa-db/stoa/internal/identity"
	"github.com/stoa-db/stoa/node"
	"github.com/stoa-db/stoa/node/nodetest"
)

const day = 24 * time.Hour

// age replaces a stopped node's certificate with one that was issued so long ago.
func age(c *nodetest.Cluster, name string, by time.Duration) (path string, old []byte) {
	authority := must(identity.ParseAuthority(must(os.ReadFile(filepath.Join(c.Dir(), "n1", "issuer.pem")))))
	authority.Now = func() time.Time { return time.Now().Add(-by) }
	path = filepath.Join(c.Dir(), name, "node.pem")
	id := must(identity.ParseCredential(must(os.ReadFile(path)))).Name()
	old = must(authority.Issue(identity.Caller{Name: id, Role: identity.Node}, "localhost", "127.0.0.1")).PEM()
	must(0, os.WriteFile(path, old, 0o600))
	return path, old
}

// fresh fails unless a certificate that expires then was issued within a day.
func fresh(expires time.Time) error {
	if time.Until(expires) <= identity.Life-day {
		return fmt.Errorf("the certificate was not renewed, and expires at %v", expires)
	}
	return nil
}

func TestCertificatesRenewThemselves(t *testing.T) {
	c := nodetest.Start(t, 3)
	c.Grow(1) // which is no master
	issuer := func(name string) string { return filepath.Join(c.Dir(), name, "issuer.pem") }
	onlyMastersHaveIt := func() error {
		if found := must(filepath.Glob(issuer("*"))); len(found) != 3 {
			return fmt.Errorf("the issuers are %q, want one on each master", found)
		}
		return nil
	}
	nodetest.Eventually(t, onlyMastersHaveIt)
	expiry := func(path string) time.Time { return must(identity.ParseCredential(must(os.ReadFile(path)))).Expires() }

	c.Stop(3)
	path, _ := age(c, "n4", 100*day)
	c.Restart(3)
	nodetest.Eventually(t, func() error { return fresh(expiry(path)) })
	nodetest.Eventually(t, func() error {
		conn := must(tls.Dial("tcp", c.Gateways(3).Console, must(identity.ParseCredential(must(os.ReadFile(path)))).TLS()))
		defer func() { must(0, conn.Close()) }()
		return fresh(conn.ConnectionState().PeerCertificates[0].NotAfter)
	})

	c.Stop(1)
	path, _ = age(c, "n2", 400*day)
	if c.Restart(1); fresh(expiry(path)) != nil {
		t.Error("a master that had been off for over a year did not renew")
	}

	c.Stop(3)
	path, expired := age(c, "n4", 400*day)
	_, err := node.Start(t.Context(), node.Config{Dir: filepath.Dir(path), Logger: slog.New(slog.DiscardHandler)})
	if err == nil || !strings.Contains(err.Error(), "copy issuer.pem") || !bytes.Equal(must(os.ReadFile(path)), expired) {
		t.Fatalf("with an expired certificate: %v", err)
	}
	must(0, os.WriteFile(issuer("n4"), must(os.ReadFile(issuer("n1"))), 0o600))
	c.Restart(3)
	nodetest.Eventually(t, onlyMastersHaveIt)
	for _, n := range c.Settle().Nodes {
		if !n.Alive {
			t.Errorf("%s is down", n.Name)
		}
	}
	for _, secret := range must(filepath.Glob(filepath.Join(c.Dir(), "*", "*.pem"))) {
		if mode := must(os.Stat(secret)).Mode(); mode&0o077 != 0 {
			t.Errorf("%s has the mode %v", secret, mode)
		}
	}
}
