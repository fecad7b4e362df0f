package bridge

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestFailuresNameTheUsersOwnSetting(t *testing.T) {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("token") || r.Header.Get("Authorization") != "Bearer secret" {
			t.Errorf("the access token is not in the header alone: %s", r.URL)
		}
		first, _, _ := strings.Cut(r.URL.Path[1:], "/")
		w.WriteHeader(map[string]int{"token": 401, "path": 404, "size": 413}[first])
	}))
	defer web.Close()
	down := httptest.NewServer(nil)
	down.Close()
	for address, want := range map[string]string{
		web.URL + "/token?token=secret": "correct it in SETTING",
		web.URL + "/token":              "wrong; set BROWSERPOOL_TOKEN",
		web.URL + "/path":               "path of SETTING",
		web.URL + "/size":               "limit on a request's body",
		down.URL:                        "set SETTING to its address",
	} {
		server, err := NewServer("SETTING", address, "secret", t.Logf)
		if err != nil {
			t.Fatal(err)
		}
		_, asked := server.Version(t.Context())
		for _, err := range []error{asked, server.NewSession().Run(t.Context(), Config{})} {
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
				t.Errorf("%s gives %v, want %q", address, err, want)
			}
		}
	}
}

func TestALauncherThatAsksForTheSocketHearsOfARefusalThere(t *testing.T) {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	defer web.Close()
	server, err := NewServer("SETTING", web.URL, "", t.Logf)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	session, served := server.NewSession(), make(chan error, 1)
	go func() { served <- session.NewPort(listener, nil).Serve() }()
	defer func() { session.Close(); <-served }()

	port, err := NewServer("port", "http://"+listener.Addr().String(), "", t.Logf)
	if err != nil {
		t.Fatal(err)
	}
	var version Version
	if err := port.ask(t.Context(), "/json/version", &version); err != nil {
		t.Fatal(err)
	}
	launcher, response, err := dialWebsocket(t.Context(), version.Socket, http.Header{})
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	defer launcher.Close()
	if err := launcher.WriteJSON(members{"id": encode(1), "method": encode("A.b")}); err != nil {
		t.Fatal(err)
	}
	_ = session.Run(t.Context(), Config{})
	if _, reply, err := launcher.ReadMessage(); !strings.Contains(string(reply), "access token") {
		t.Errorf("the first command gets %s (%v)", reply, err)
	}
}
