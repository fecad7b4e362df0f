package chromedriver

import (
	"bytes"
	"errors"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/browserpool/browserpool/internal/cdpclient"
)

// maxOwnReplyBytes bounds the replies that are read here and not passed on.
const maxOwnReplyBytes = 1 << 20

// ErrEnded is wrapped by the errors of a driver that has ended.
var ErrEnded = errors.New("chromedriver has ended")

// An Error is a WebDriver error. Its message may quote a client or a page.
type Error struct {
	Status  int    `json:"-"`     // HTTP's
	Code    string `json:"error"` // such as "invalid argument"
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// envelope is the body of every reply.
type envelope[T any] struct {
	Value T `json:"value"`
}

// response returns the error as the driver would send it.
func (e *Error) response() *http.Response {
	body, _ := cdpclient.Marshal(envelope[any]{struct { // strings always encode
		*Error
		Stacktrace string `json:"stacktrace"`
	}{Error: e}})
	return &http.Response{
		StatusCode:    e.Status,
		Header:        http.Header{"Content-Type": {"application/json; charset=utf-8"}, "Cache-Control": {"no-cache"}},
		ContentLength: int64(len(body)),
		Body:          io.NopCloser(bytes.NewReader(body)),
	}
}

// decode reads and closes a reply, and returns its value or its [*Error].
func decode[T any](response *http.Response) (value T, err error) {
	defer response.Body.Close()
	body := io.LimitReader(response.Body, maxOwnReplyBytes)
	if response.StatusCode == http.StatusOK {
		var reply envelope[T]
		err := json.UnmarshalRead(body, &reply)
		return reply.Value, err
	}
	reply := envelope[Error]{Error{Status: response.StatusCode}}
	if err := json.UnmarshalRead(body, &reply); err != nil {
		return value, errors.New("chromedriver answered " + response.Status)
	}
	return value, &reply.Value
}
