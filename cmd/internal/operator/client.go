// Package operator calls a running node, and is the body of the commands about its fleet, sessions and jars.
package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/browserpool/browserpool/internal/querystring"
)

const (
	callTimeout    = 30 * time.Second
	maxAnswerBytes = 64 << 20
)

// Client calls one node. No error of its holds the access token.
type Client struct {
	base  url.URL
	token string
	// Where the user gave the address, and should give the access token, for errors to name.
	setting, tokenCure string
}

// New takes the address as CDP clients have it, or a bare host and port. An access token in it beats token.
func New(address, token string) (*Client, error) { return NewFrom("--url", address, token) }

// NewFrom is New for an address that the user gave in another setting than --url.
func NewFrom(setting, address, token string) (*Client, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err == nil {
		u.Scheme = strings.Replace(u.Scheme, "ws", "http", 1)
	}
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, notAnAddress(setting)
	}
	password, _ := u.User.Password()
	tokenCure := "set BROWSERPOOL_TOKEN"
	u.RawQuery = querystring.Standard(u.RawQuery)
	if own := cmp.Or(u.Query().Get("token"), password); own != "" {
		token, tokenCure = own, "correct it in "+setting+", or take it out of that and set BROWSERPOOL_TOKEN"
	}
	return &Client{url.URL{Scheme: u.Scheme, Host: u.Host, Path: strings.TrimRight(u.Path, "/")}, token, setting, tokenCure}, nil
}

func notAnAddress(setting string) error {
	return fmt.Errorf("%s is not a node's address; write it like http://127.0.0.1:9222", setting)
}

// Call returns the body of a successful answer, which is JSON or empty. The route must be escaped.
func (c *Client) Call(method, route string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	response, err := c.Do(ctx, method, route, "", nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	switch {
	case err != nil:
		return nil, fmt.Errorf("read the answer of %s: %w", c.base.Host, err)
	case response.StatusCode != http.StatusNoContent && !json.Valid(body):
		return nil, c.notANode(response)
	}
	return body, nil
}

// Each makes a call for each name and prints that it is done. It goes on past a failure.
func Each(names []string, done string, call func(name string) ([]byte, error)) error {
	var failures []error
	for _, name := range names {
		if _, err := call(name); err != nil {
			failures = append(failures, err)
		} else {
			fmt.Println(done, name)
		}
	}
	return errors.Join(failures...)
}

// Do sends a request, with a body of the given type unless that is nil, and returns a
// successful answer, whose body the caller must close. Only ctx bounds it. The route must be escaped.
func (c *Client) Do(ctx context.Context, method, route, contentType string, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base.String()+route, body)
	if err != nil {
		return nil, notAnAddress(c.setting)
	}
	request.Header = c.Header()
	if contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	// A redirect would turn a DELETE into a GET that succeeds.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return nil, c.Unreachable(errors.Unwrap(err))
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	defer response.Body.Close()
	return nil, c.Refusal(response)
}

// Header returns a new header with the access token.
func (c *Client) Header() http.Header {
	if c.token == "" {
		return http.Header{}
	}
	return http.Header{"Authorization": {"Bearer " + c.token}}
}

// Unreachable is the error for a request that got no answer.
func (c *Client) Unreachable(cause error) error {
	return fmt.Errorf("cannot reach %s (%w); start the node, or set %s to its address", c.base.Host, cause, c.setting)
}

// Refusal reads an answer that is not a success, and returns its reason.
func (c *Client) Refusal(response *http.Response) error {
	var refusal struct{ Error struct{ Message string } }
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		return errors.New("the access token is missing or wrong; " + c.tokenCure)
	case json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes)).Decode(&refusal) == nil && refusal.Error.Message != "":
		return errors.New(refusal.Error.Message)
	case response.StatusCode == http.StatusRequestEntityTooLarge:
		return fmt.Errorf("a proxy at %s answered 413; raise its limit on a request's body (nginx: client_max_body_size)", c.base.Host)
	default:
		return c.notANode(response)
	}
}

// Socket returns the address at which a CDP client connects with options and [Client.Header].
func (c *Client) Socket(options url.Values) string {
	socket := c.base
	socket.Scheme, socket.Path, socket.RawQuery = strings.Replace(socket.Scheme, "http", "ws", 1), socket.Path+"/", options.Encode()
	return socket.String()
}

func (c *Client) notANode(response *http.Response) error {
	return fmt.Errorf("%s answered %d, and not as browserpool does; check the scheme, port and path of %s", c.base.Host, response.StatusCode, c.setting)
}
