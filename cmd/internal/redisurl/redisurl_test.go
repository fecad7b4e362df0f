package redisurl

import (
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

func TestURLChoosesTheKindOfClient(t *testing.T) {
	for url, want := range map[string]string{
		"redis://:p%2Fw@127.0.0.1:1/2\r":                      "127.0.0.1:1",
		"unix:///absent/redis.sock":                           "/absent/redis.sock",
		"rediss://127.0.0.1:1?master_name=m&addr=127.0.0.1:2": "FailoverClient",
		"redis://127.0.0.1:1?cluster=true":                    "cluster",
		"redis://127.0.0.1:1?addr=127.0.0.1:2":                "cluster",
	} {
		client, err := Open(url)
		if err != nil {
			t.Fatalf("%q: %v", url, err)
		}
		got := "cluster"
		if single, ok := client.(*redis.Client); ok {
			got = single.Options().Addr
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", url, got, want)
		}
		client.Close()
	}
}

func TestErrorsHoldNoPassword(t *testing.T) {
	for _, url := range []string{
		"redis://:hunter2@127.0.0.1:port",
		"redis://:1/hunter2@127.0.0.1",
		"redis://:1?hunter2@127.0.0.1",
		"redis://:1#hunter2@127.0.0.1",
		"redis://:%hunter2@127.0.0.1",
		"hunter2:x@127.0.0.1",
		"redis://:hunter2@127.0.0.1/first",
		"redis://:hunter2@127.0.0.1?cluster=maybe",
		"redis://127.0.0.1?master_name=m&password=a&hunter2",
	} {
		if _, err := Open(url); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want an error without the password", url, err)
		}
	}
}

func TestBadTLSOptionsNameTheirCure(t *testing.T) {
	for url, want := range map[string]string{
		"redis://127.0.0.1?tls_ca_file=ca.pem":                               "begin it with rediss://",
		"redis://127.0.0.1?tls_server_name=redis.test":                       "begin it with rediss://",
		"rediss://127.0.0.1?tls_ca_file=":                                    "path of a PEM file",
		"rediss://127.0.0.1?tls_ca_file=redisurl_test.go":                    "holds no certificate",
		"rediss://127.0.0.1?master_name=m&password=p&tls_ca_file=absent.pem": "absent.pem: no such file",
	} {
		if _, err := Open(url); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", url, err, want)
		}
	}
}
