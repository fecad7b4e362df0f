package egress

import (
	"context"
	"net/http"
)

// An HTTP upstream whose URL has no password may challenge Chrome for one, so that a client can answer as it would with no pool.
const challengeHeader, loginHeader = "Proxy-Authenticate", "Proxy-Authorization"

// A challenge is an upstream's, to be passed on to Chrome.
type challenge struct{ values []string }

func (challenge) Error() string { return errUpstreamPassword.Error() }

// wantsLogin returns the error for an upstream's 407.
func (d Dialer) wantsLogin(response *http.Response) error {
	if values := response.Header[challengeHeader]; d.Challenges && d.Upstream.User == nil && len(values) > 0 {
		return challenge{values}
	}
	return errUpstreamPassword
}

type loginKey struct{}

// withLogin keeps Chrome's answer to a challenge in the request's context, which reaches any dial that it causes.
func withLogin(r *http.Request) *http.Request {
	if login := r.Header[loginHeader]; login != nil {
		return r.WithContext(context.WithValue(r.Context(), loginKey{}, login))
	}
	return r
}

func loginIn(ctx context.Context) []string {
	login, _ := ctx.Value(loginKey{}).([]string)
	return login
}
