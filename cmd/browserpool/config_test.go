//go:build unix

package main

import (
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

func TestCheckRefusesWhatWouldStopTheStart(t *testing.T) {
	for flags, want := range map[string]string{
		"--tls-cert=absent --tls-key=absent":     "this user can read",
		"--domain=a.test --acme-directory=a":     "an https URL",
		"--domain=a.test --acme-ca-file=absent":  "root certificate",
		"--domain=a.test --acme-http-listen=80":  "--acme-http-listen is not usable",
		"--domain=a.test --advertise=WS://a.lan": "speaks only TLS",
		"--admin-listen=9223":                    "--admin-listen is not usable",
		"--admin-listen=:9223":                   "set --token",
		"--capacity=0":                           "hosts nothing",
		"--lease=1ms":                            "--lease",
		"--redis-prefix=a}":                      "brace",
		"--redis=localhost":                      "--redis",
		"--domain=a.test --advertise=wss://a.lan --capacity=0 --redis=unix:///absent": "",
	} {
		var cli commands
		if _, err := newParser(&cli).Parse(strings.Fields("serve --data-dir=data " + flags)); err != nil {
			t.Fatal(err)
		}
		if err := cli.Serve.check(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", flags, err, want)
		}
	}
}

func TestSecretFlagsAreHiddenByNameOrTag(t *testing.T) {
	flags := struct {
		Token, WebhookSecret, StorePassword string
		Key                                 string `secret:""`
	}{"hunter2", "hunter2", "hunter2", "hunter2"}
	for _, flag := range kong.Must(&flags, kong.NoDefaultHelp()).Model.Flags {
		if got := shown(flag); got != "(hidden)" {
			t.Errorf("--%s is shown as %q", flag.Name, got)
		}
	}
}
