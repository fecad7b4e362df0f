// Package operator calls a running node's routes for operators, and prints their answers as tables.
package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	callTimeout    = 30 * time.Second
	maxAnswerBytes = 64 << 20
)

// Client calls one node. No error of its holds the access token.
type Client struct {
	base  url.URL
	token string
}

// New takes the address as CDP clients have it, or a bare host and port. An access token in it beats token.
func New(address, token string) (*Client, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err == nil {
		u.Scheme = strings.Replace(u.Scheme, "ws", "http", 1)
	}
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("--url is not a node's address; write it like http://127.0.0.1:9222")
	}
	password, _ := u.User.Password()
	return &Client{
		base:  url.URL{Scheme: u.Scheme, Host: u.Host, Path: strings.TrimRight(u.Path, "/")},
		token: cmp.Or(u.Query().Get("token"), password, token),
	}, nil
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

// Do sends a request, with a body of the given type unless that is nil, and returns a
// successful answer, whose body the caller must close. Only ctx bounds it. The route must be escaped.
func (c *Client) Do(ctx context.Context, method, route, contentType string, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base.String()+route, body)
	if err != nil {
		return nil, errors.New("--url is not a node's address; write it like http://127.0.0.1:9222")
	}
	if contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	// A redirect would turn a DELETE into a GET that succeeds.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s (%w); start the node, or set --url to its address", c.base.Host, errors.Unwrap(err))
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	defer response.Body.Close()
	var refusal struct{ Error struct{ Message string } }
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		return nil, errors.New("the access token is missing or wrong; set BROWSERPOOL_TOKEN")
	case json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes)).Decode(&refusal) == nil && refusal.Error.Message != "":
		return nil, errors.New(refusal.Error.Message)
	default:
		return nil, c.notANode(response)
	}
}

// SocketURL returns the address at which a CDP client connects with options. It holds the access token.
func (c *Client) SocketURL(options url.Values) string {
	query := url.Values{}
	maps.Copy(query, options)
	if c.token != "" {
		query.Set("token", c.token)
	}
	socket := c.base
	socket.Scheme, socket.Path, socket.RawQuery = strings.Replace(socket.Scheme, "http", "ws", 1), socket.Path+"/", query.Encode()
	return socket.String()
}

func (c *Client) notANode(response *http.Response) error {
	return fmt.Errorf("%s answered %d, and not as browserpool does; check the scheme, port and path of --url", c.base.Host, response.StatusCode)
}
