// Package fault names all that can go wrong for a caller: the codes of refusals, and the endings of sessions.
// Both are promises and label metrics, so each has its one row here.
package fault

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
)

// Error is a refusal as its caller sees it.
type Error struct {
	// Status is the HTTP status.
	Status int `json:"-"`
	// Code is stable and one of a fixed set, since it labels a metric.
	Code string `json:"code"`
	// Message is a sentence that names the cause and the cure. It holds no secret.
	Message string `json:"message"`
	// Field, if set, is the field of the request's body that is at fault, such as request.gotoOptions.timeout.
	Field string `json:"field,omitempty"`
}

// Error returns the message.
func (e *Error) Error() string { return e.Message }

// In returns a refusal that names the field at fault. Any other error, or nil, is returned as it is.
func In(field string, err error) error {
	refusal, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	named := *refusal
	named.Field = field
	return &named
}

// FieldOf returns the field that a refusal names, if it names one.
func FieldOf(err error) string {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Field
	}
	return ""
}

// A Code is one kind of refusal, with its HTTP status.
type Code struct {
	Name   string
	Status int
	// quotesPage is set if its sentences may quote a page or a script. Their caller gets them whole, and the log doesn't.
	quotesPage bool
}

// strayCredential matches an access token or a proxy's login that a missing & has run into other text.
var strayCredential = regexp.MustCompile(`(?i)(token=|proxy=)[^\s"]*`)

// Errorf makes an error whose message is a sentence that names the cause and the cure.
func (c Code) Errorf(format string, args ...any) *Error {
	for i, arg := range args {
		switch arg.(type) {
		case string, error:
			if !c.quotesPage {
				args[i] = strayCredential.ReplaceAllString(fmt.Sprint(arg), "${1}...")
			}
		}
	}
	return &Error{Status: c.Status, Code: c.Name, Message: fmt.Sprintf(format, args...)}
}

// Is reports whether err has this code.
func (c Code) Is(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Code == c.Name
}

// QuotesPage reports whether a refusal's message must stay out of the log.
func QuotesPage(e *Error) bool {
	return slices.ContainsFunc(codes, func(c Code) bool { return c.Name == e.Code && c.quotesPage })
}
