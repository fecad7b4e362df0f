package redisurl

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
)

// trust says which certificates a server may show.
type trust struct {
	authorities *x509.CertPool // nil means the system's
	serverName  string         // empty means the host that each server is reached at
}

// takeTrust reads its options and removes them from query, since go-redis refuses those it does not know.
func takeTrust(scheme string, query url.Values) (trust, error) {
	const caFile, serverName = "tls_ca_file", "tls_server_name"
	defer query.Del(caFile)
	defer query.Del(serverName)
	if scheme != "rediss" && (query.Has(caFile) || query.Has(serverName)) {
		return trust{}, errors.New("the URL has a tls_ option but does not use TLS; begin it with rediss://")
	}
	t := trust{serverName: query.Get(serverName)}
	for _, path := range query[caFile] {
		text, err := os.ReadFile(path)
		if err != nil {
			return trust{}, fmt.Errorf("%s: %w; give the path of a PEM file that this user can read", caFile, err)
		}
		if t.authorities == nil {
			t.authorities = x509.NewCertPool()
		}
		if !t.authorities.AppendCertsFromPEM(text) {
			return trust{}, fmt.Errorf("%s: %s holds no certificate; give the authority's certificate in PEM form", caFile, path)
		}
	}
	return t, nil
}

// apply also undoes go-redis's default, which checks every server against the URL's first host.
func (t trust) apply(config *tls.Config) {
	if config != nil {
		config.RootCAs, config.ServerName = t.authorities, t.serverName
	}
}
