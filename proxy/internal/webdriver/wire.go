package webdriver

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

// transferTimeout is how long a client has to send a command's body, and to read its answer.
const transferTimeout = 5 * time.Minute

// W3C's names for errors.
const (
	notCreated      = "session not created"
	unknownError    = "unknown error"
	invalidArgument = "invalid argument"
	invalidSession  = "invalid session id"
)

// w3cNames are for the refusals that W3C has a name of its own for. Their statuses are the same in both.
var w3cNames = map[string]string{
	fault.BadOption.Name: invalidArgument, fault.BadCapability.Name: invalidArgument, fault.BadCommand.Name: invalidArgument,
	fault.BadFile.Name: invalidArgument, fault.BadHandshake.Name: invalidArgument, fault.TooManyPages.Name: invalidArgument,
	fault.NoSession.Name: invalidSession, fault.NotFound.Name: "unknown command", fault.MethodNotAllowed.Name: "unknown method",
}

// An envelope is the body of every answer.
type envelope[T any] struct {
	Value T `json:"value"`
}

func answer(w http.ResponseWriter, value any) error {
	web.WriteJSON(w, http.StatusOK, envelope[any]{value})
	return nil
}

// worded gives a handler's refusals W3C's shape, and the name other if W3C has none for them.
func (d *door) worded(other string, handler web.HandlerFunc) web.HandlerFunc {
	type data struct {
		Code string `json:"code"`
	}
	type failure struct {
		Error      string `json:"error"`
		Message    string `json:"message"`
		Stacktrace string `json:"stacktrace"`
		Data       data   `json:"data"`
	}
	return func(w http.ResponseWriter, r *http.Request, tenant string) error {
		err := handler(w, r, tenant)
		if err == nil {
			return nil
		}
		refusal := d.Web.Refuse(r, err)
		name := cmp.Or(w3cNames[refusal.Code], other)
		web.Advise(w, refusal, "Basic") // Java sends a URL's login only when it is asked for that
		web.WriteJSON(w, refusal.Status, envelope[failure]{failure{Error: name, Message: name + ": " + refusal.Message, Data: data{refusal.Code}}})
		return nil
	}
}

func wrongMethod(w http.ResponseWriter, r *http.Request, allowed ...string) error {
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return fault.MethodNotAllowed.Errorf("this route does not take %.20s; use %s", r.Method, strings.Join(allowed, " or "))
}

// readBody reads to the body's end, after which r's context tells if the caller hangs up.
func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	if r.ContentLength == 0 {
		return nil, nil
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(transferTimeout)) // a connection that can't have one has gone
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if errors.As(err, new(*http.MaxBytesError)) {
		return nil, fault.BodyTooLarge.Errorf("the request has more than %d MiB; send less", limit>>20)
	} else if err != nil {
		return nil, fault.BadCommand.Errorf("the request's body was cut short, or took over %s; send it again", transferTimeout)
	}
	_ = control.SetReadDeadline(time.Time{})
	return body, nil
}

// parameters decodes a command's body. An error says what it must be.
func parameters[T any](body []byte, example string) (given T, err error) {
	if cdpclient.Unmarshal(body, &given) != nil {
		return given, fault.BadCommand.Errorf("the body must be JSON such as %s", example)
	}
	return given, nil
}
