package bridge

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/cmd/internal/operator"
	"github.com/browserpool/browserpool/internal/chromeflag"
	"github.com/browserpool/browserpool/internal/querystring"
	"github.com/browserpool/browserpool/internal/socket"
	"github.com/browserpool/browserpool/internal/wait"
)

const (
	maxMessageBytes = 256 << 20 // the most that a server sends
	maxAnswerBytes  = 64 << 20
	askTimeout      = time.Minute
	queuePoll       = time.Second
)

// socketPath matches the paths, besides /, at which a server takes a browser-level client.
var socketPath = regexp.MustCompile(`(/devtools/browser(/[^/]*)?|/chrom(e|ium))/*$`)

// A Server is where sessions come from. No error or report of its holds the access token.
type Server struct {
	api     *operator.Client
	host    string
	options url.Values
	report  func(format string, args ...any)

	labels     []string // of the CI job that this process is in
	recordList string
}

// NewServer takes a connection's URL, with any options, that the user gave in setting.
// An access token in it beats token.
// report is given a line for the user whenever something happens that a CDP client cannot be told.
// The environment gives the sessions' labels, and the file that lists their records.
func NewServer(setting, address, token string, report func(format string, args ...any)) (*Server, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Host == "" {
		return nil, fmt.Errorf("set %s to the server's ws://, wss://, http:// or https:// address", setting)
	}
	options, err := querystring.Parse(u.RawQuery)
	if err != nil {
		return nil, fmt.Errorf("the query of %s is malformed; join options with & and percent-encode their values", setting)
	}
	u.Path = socketPath.ReplaceAllString(u.Path, "")
	options.Del("token")
	api, err := operator.NewFrom(setting, u.String(), strings.TrimSpace(token))
	if err != nil {
		return nil, err
	}
	return &Server{api, u.Host, options, report, ciLabels(os.Getenv), os.Getenv(recordListVariable)}, nil
}

// HasOption reports whether the server's URL sets a connection option.
func (s *Server) HasOption(name string) bool { return s.options.Has(name) }

// withOptions returns the URL's options under others, and the session's name, which it chooses if they don't.
func (s *Server) withOptions(others url.Values) (options url.Values, name string) {
	options = maps.Clone(s.options)
	maps.Copy(options, others)
	if name = cmp.Or(options.Get("session"), options.Get("trackingId")); name == "" {
		name = strings.ToLower(rand.Text()[:16])
		options.Set("session", name)
	}
	return options, name
}

// dial blocks while the server keeps it in the queue, for as long as the server's --queue-timeout.
func (s *Server) dial(ctx context.Context, options url.Values, name string, wishes []string) (*websocket.Conn, error) {
	waiting, admitted := context.WithCancel(ctx)
	defer admitted()
	go s.sayIfQueued(waiting, name)

	var added []string
	if !joins(options) { // a joiner may bring no labels
		added = labelsBeside(options["label"], s.labels)
	}
	conn, answer, err := s.open(ctx, s.api.Socket(options), http.Header{socket.LabelHeader: added, socket.WishHeader: wishes})
	// Only the host knows that it has upstreams, and so no dedicated Chrome. The tool may not need one.
	if refused, ok := errors.AsType[*refusedError](err); ok && refused.status == http.StatusBadRequest && slices.Contains(wishes, chromeflag.Tracing) {
		admitted()
		return s.dial(ctx, options, name, slices.DeleteFunc(slices.Clone(wishes), func(wish string) bool { return wish == chromeflag.Tracing }))
	}
	if err != nil {
		return nil, explainEarlierRelease(err)
	}
	s.announceRecord(answer.Get(socket.RecordHeader), slices.Concat(options["label"], added))
	switch ignored := answer.Get(socket.IgnoredHeader); {
	case len(wishes) == 0, ignored == socket.NoneIgnored:
	case ignored == "":
		s.report("these have no effect: %s (the server is of a release that takes no flags from a launcher)", chromeflag.Names(wishes))
	default:
		s.report("%s", operator.PlainLine(ignored))
	}
	return conn, nil
}

// explainEarlierRelease is for a server that refuses an option which the user never wrote. It has only its words to go by.
func explainEarlierRelease(refused error) error {
	if strings.Contains(refused.Error(), `unknown option "proxyServer"`) {
		return errors.New("a --proxy-server on loopback, or one for each scheme, needs a later release of the server; " +
			"upgrade it, or for a proxy that the node itself reaches, leave out the flag and put the option proxy in the server's URL")
	}
	return refused
}

// sayIfQueued asks, since a handshake that is held says nothing, and a browser that is starting holds it too.
func (s *Server) sayIfQueued(ctx context.Context, name string) {
	type session struct{ Name, State string }
	for wait.Sleep(ctx, queuePoll) == nil {
		var list struct{ Sessions []session }
		if s.ask(ctx, "/sessions", &list) == nil && slices.Contains(list.Sessions, session{name, "waiting"}) {
			s.report("queued at %s as session %s; waiting for a browser to come free", s.host, name)
			return
		}
	}
}

func (s *Server) ask(ctx context.Context, route string, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	response, err := s.api.Do(ctx, http.MethodGet, route, "", nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes)).Decode(answer); err != nil {
		return fmt.Errorf("read the answer of %s: %w", s.host, err)
	}
	return nil
}

// Version is what /json/version says.
type Version struct {
	Browser   string `json:"Browser"`
	Protocol  string `json:"Protocol-Version"`
	UserAgent string `json:"User-Agent"`
	V8        string `json:"V8-Version"`
	WebKit    string `json:"WebKit-Version"`
	Socket    string `json:"webSocketDebuggerUrl"`
}

// Version describes the server's Chrome, without a socket's address. It takes no session.
func (s *Server) Version(ctx context.Context) (version Version, err error) {
	err = s.ask(ctx, "/json/version", &version)
	version.Socket = ""
	return version, err
}
