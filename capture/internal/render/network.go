package render

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/internal/fault"
)

const maxPatternBytes = 4 << 10

// Credentials answer a site's HTTP authentication.
type Credentials struct {
	Username string `json:"username"`
	Password string `json:"password"`
}

// An Interceptor answers requests in the site's place.
type Interceptor struct {
	Pattern  string `json:"pattern" doc:"A regular expression (RE2) for their URLs."`
	Response Answer `json:"response"`
}

// A rule fails the requests whose URLs match, or answers them.
type rule struct {
	urls   *regexp.Regexp
	answer *fetch.FulfillRequestParams
}

func (l *Load) rules() (rules []rule, err error) {
	add := func(field, pattern string, answer *fetch.FulfillRequestParams) {
		if len(pattern) > maxPatternBytes {
			err = fault.BadRequest.Errorf("field %q is over %d bytes; split it into several", field, maxPatternBytes)
		} else if urls, wrong := regexp.Compile(pattern); wrong != nil {
			err = fault.BadRequest.Errorf("field %q: %.200v; use RE2's syntax, which has no lookaround", field, wrong)
		} else {
			rules = append(rules, rule{urls, answer})
		}
	}
	for i, pattern := range l.RejectPatterns {
		add(fmt.Sprintf("rejectRequestPattern[%d]", i), pattern, nil)
	}
	for i, interceptor := range l.Interceptors {
		field := fmt.Sprintf("requestInterceptors[%d]", i)
		answer, wrong := interceptor.Response.command(field)
		err = cmp.Or(err, wrong)
		add(field+".pattern", interceptor.Pattern, answer)
	}
	return rules, err
}

// intercept pauses the page's requests, if anything has a say in them.
func (t *Tab) intercept(ctx context.Context) error {
	l := t.load
	rules, err := l.rules()
	if err != nil || len(rules)+len(l.RejectTypes) == 0 && l.Authenticate == nil && l.files == nil && t.mark == "" {
		return err
	}
	challenged := map[fetch.RequestID]bool{}
	kinds := requestKinds{}
	t.Listen(func(event any) {
		switch event := event.(type) {
		case *network.EventRequestWillBeSent:
			kinds.of(event.RequestID).learn(event.Type)
		case *network.EventLoadingFinished:
			delete(kinds, event.RequestID)
		case *network.EventLoadingFailed:
			delete(kinds, event.RequestID)
		case *fetch.EventRequestPaused:
			kind := kinds.of(event.NetworkID)
			t.Go(func(ctx context.Context) {
				paused := *event
				if paused.ResourceType == network.ResourceTypeXHR && slices.ContainsFunc(pausedAsXHR, l.rejects) {
					paused.ResourceType = kind.await(ctx)
				}
				method, params := t.decide(rules, &paused)
				t.Answer(paused.RequestID, method, params)
			})
		case *fetch.EventAuthRequired:
			response := &fetch.AuthChallengeResponse{Response: "CancelAuth"}
			if !challenged[event.RequestID] && l.trusts(event.AuthChallenge) {
				challenged[event.RequestID] = true
				response = &fetch.AuthChallengeResponse{Response: "ProvideCredentials", Username: l.Authenticate.Username, Password: l.Authenticate.Password}
			}
			t.Answer(event.RequestID, fetch.CommandContinueWithAuth, fetch.ContinueWithAuthParams{RequestID: event.RequestID, AuthChallengeResponse: response})
		}
	})
	return t.PauseRequests(ctx, l.Authenticate != nil)
}

// decide returns the command that lets a paused request go on, fails it or answers it.
func (t *Tab) decide(rules []rule, paused *fetch.EventRequestPaused) (method string, params any) {
	l, address, ours := t.load, paused.Request.URL, t.marked(paused.Request)
	var answer fetch.FulfillRequestParams
	switch i := slices.IndexFunc(rules, func(r rule) bool { return r.urls.MatchString(address) }); {
	case paused.ResponseStatusCode != 0: // only ours are paused again, with their answers
		answer, ours = fetch.FulfillRequestParams{ResponseCode: paused.ResponseStatusCode, ResponseHeaders: paused.ResponseHeaders}, true
	case paused.ResponseErrorReason != "":
		return fetch.CommandContinueRequest, fetch.ContinueRequestParams{RequestID: paused.RequestID}
	case t.markedPreflight(paused.Request):
		answer, ours = fetch.FulfillRequestParams{ResponseCode: http.StatusNoContent}, true
	case l.rejects(paused.ResourceType) && !ours, i >= 0 && rules[i].answer == nil:
		t.resources.excuse(address)
		return fetch.CommandFailRequest, fetch.FailRequestParams{RequestID: paused.RequestID, ErrorReason: network.ErrorReasonBlockedByClient}
	case i >= 0:
		if answer = *rules[i].answer; answer.ResponseCode >= http.StatusBadRequest || len(answer.Body) == 0 {
			t.resources.excuse(address)
		}
	case l.files.has(address):
		answer = *l.files.answer(address, paused.ResourceType)
	case ours:
		return fetch.CommandContinueRequest, fetch.ContinueRequestParams{RequestID: paused.RequestID, Headers: t.unmarked(paused.Request), InterceptResponse: &ours}
	default:
		return fetch.CommandContinueRequest, fetch.ContinueRequestParams{RequestID: paused.RequestID}
	}
	if answer.RequestID = paused.RequestID; ours {
		answer.ResponseHeaders = permitting(paused.Request, answer.ResponseHeaders)
	}
	return fetch.CommandFulfillRequest, answer
}

func (l *Load) rejects(kind network.ResourceType) bool {
	return slices.Contains(l.RejectTypes, strings.ToLower(string(kind)))
}

// pausedAsXHR are the kinds that Chrome's Fetch domain doesn't tell apart. Its Network domain does, a moment sooner or later.
var pausedAsXHR = []network.ResourceType{network.ResourceTypeXHR, network.ResourceTypeFetch, network.ResourceTypeEventSource}

// kindPatience is how long that is waited for. It never comes for a worker's request.
const kindPatience = time.Second

type requestKinds map[network.RequestID]*requestKind

type requestKind struct {
	known chan struct{}
	kind  network.ResourceType // set before known is closed
}

func (kinds requestKinds) of(id network.RequestID) *requestKind {
	if kinds[id] == nil {
		kinds[id] = &requestKind{known: make(chan struct{})}
	}
	return kinds[id]
}

func (k *requestKind) learn(kind network.ResourceType) {
	if k.kind == "" && kind != "" {
		k.kind = kind
		close(k.known)
	}
}

func (k *requestKind) await(ctx context.Context) network.ResourceType {
	select {
	case <-k.known:
		return k.kind
	case <-time.After(kindPatience):
	case <-ctx.Done():
	}
	return network.ResourceTypeFetch
}

// trusts keeps the login from the other hosts that a page names.
func (l *Load) trusts(challenge *fetch.AuthChallenge) bool {
	site := l.site().Hostname()
	return site == "" || strings.EqualFold(engine.Origin(challenge.Origin).Hostname(), site)
}
