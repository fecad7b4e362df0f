package contain

import (
	"bytes"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAPanicIsLoggedOnceAndQuotesOnlyTheRuntime(t *testing.T) {
	var none []int
	for want, fault := range map[string]func(){
		"index out of range":  func() { _ = none[0] },
		"of type string":      func() { panic("secret") },
		"*errors.errorString": func() { panic(errors.New("secret")) },
	} {
		var logged bytes.Buffer
		log, ended, before := slog.New(slog.NewTextHandler(&logged, nil)), 0, Count()
		err := Run(log, func() error { return Guard{log, func() { ended++ }}.Do(fault) })
		text := logged.String()
		if !strings.Contains(err.Error(), want) || ended != 1 || Count() != before+1 ||
			strings.Count(text, "\n") != 1 || !strings.Contains(text, "contain_test.go") || strings.Contains(text, "secret") {
			t.Errorf("got %v, %d endings, %d panics and the log %s", err, ended, Count()-before, text)
		}
	}
}

func TestAHandlersPanicCutsOffItsRequest(t *testing.T) {
	for value, want := range map[any]uint64{"fault": 1, http.ErrAbortHandler: 0} {
		server := httptest.NewServer(Handler(slog.New(slog.DiscardHandler), func(http.ResponseWriter, *http.Request) { panic(value) }))
		before := Count()
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, nil)
		if response, err := server.Client().Do(request); err == nil {
			response.Body.Close()
			t.Errorf("%v: got %s", value, response.Status)
		}
		if server.Close(); Count()-before != want {
			t.Errorf("%v was counted %d times", value, Count()-before)
		}
	}
}
