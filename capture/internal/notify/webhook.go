package notify

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/pool"
)

const (
	channelWebhook = "webhook"
	webhookTimeout = 15 * time.Second
	maxRedirects   = 5
	maxHeaderBytes = 64 << 10
	// secretPrefix marks a secret in base64, as the Standard Webhooks libraries take it.
	secretPrefix = "whsec_"
	egressCure   = "use a public address, or allow this one with --capture-egress or the tenant's capture-egress"
)

var standardPorts = map[string]string{"http": "80", "https": "443"}

// Webhook is where to call, and on whose terms.
type Webhook struct {
	URL    string      `json:"url"`
	Secret string      `json:"secret"`
	Tenant string      `json:"tenant"`
	Egress pool.Egress `json:"egress"` // that of the request which named it
}

// NewSecret makes a secret for a caller who brought none.
func NewSecret() string {
	key := make([]byte, 24)
	rand.Read(key)
	return secretPrefix + base64.StdEncoding.EncodeToString(key)
}

// Check refuses a webhook that could never be called under its own policy and its tenant's. It quotes only the host.
func (w Webhook) Check(tenants pool.Egress) error {
	u, err := url.Parse(w.URL)
	if err != nil || standardPorts[u.Scheme] == "" || u.Hostname() == "" {
		return fault.In("webhook", fault.BadRequest.Errorf(`field "webhook" must be an address that begins with https:// or http://`))
	}
	if err := tenants.And(w.Egress).Refuses(net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), standardPorts[u.Scheme]))); err != nil {
		return fault.In("webhook", fault.Refused.Errorf(`field "webhook": %v; %s`, err, egressCure))
	}
	if key, err := w.key(); err != nil || len(key) == 0 {
		return fault.In("webhookSecret", fault.BadRequest.Errorf(`field "webhookSecret" begins with %s, so the rest of it must be base64`, secretPrefix))
	}
	return nil
}

func (w Webhook) key() ([]byte, error) {
	if encoded, ok := strings.CutPrefix(w.Secret, secretPrefix); ok {
		return base64.StdEncoding.DecodeString(encoded)
	}
	return []byte(w.Secret), nil
}

type call struct {
	Webhook
	Body json.RawMessage `json:"body"`
}

// Post stores an event of some type about a job or a run. The webhook must have passed Check.
func (w Webhook) Post(tx *store.Tx, about, eventType string, data any) error {
	body, err := json.Marshal(struct {
		Type      string    `json:"type"`
		Timestamp time.Time `json:"timestamp"`
		Data      any       `json:"data"`
	}{eventType, time.Now().UTC(), data})
	if err != nil {
		return err
	}
	u, err := url.Parse(w.URL)
	if err == nil {
		post(tx, webhooks, about, u.Host, channelWebhook, call{w, body})
	}
	return err
}

func (s *Sender) callWebhook(ctx context.Context, id string, c call) error {
	current, err := s.egress(c.Tenant)
	if err != nil {
		return final{err}
	}
	request, err := c.request(ctx, id)
	if err != nil {
		return final{errors.New("the webhook's address or secret is malformed")}
	}
	client := http.Client{
		Timeout:       webhookTimeout,
		Transport:     &http.Transport{DialContext: current.And(c.Egress).DialContext, DisableKeepAlives: true, MaxResponseHeaderBytes: maxHeaderBytes},
		CheckRedirect: checkRedirect,
	}
	response, err := client.Do(request)
	if err != nil {
		if err = errors.Unwrap(err); errors.Is(err, pool.ErrEgressRefused) { // the outer error quotes the address, which is often a secret
			return final{fmt.Errorf("%w; %s", err, egressCure)}
		}
		if strings.Contains(err.Error(), "Location header") {
			return errors.New("the webhook redirects to a malformed address")
		}
		return fmt.Errorf("cannot reach the webhook: %.200s", err.Error())
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status < http.StatusMultipleChoices:
		return nil
	case status < http.StatusBadRequest:
		return final{fmt.Errorf("the webhook answered %d; only 307 and 308 are followed, up to %d times, so give its final address", status, maxRedirects)}
	case status == http.StatusGone:
		return final{errors.New("the webhook answered 410")}
	default:
		return fmt.Errorf("the webhook answered %d", status)
	}
}

// checkRedirect stops where the POST would become a GET with no body, and pass for a delivery.
func checkRedirect(next *http.Request, via []*http.Request) error {
	if next.Method != http.MethodPost || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	next.Header.Del("Referer")
	return nil
}

func (c call) request(ctx context.Context, id string) (*http.Request, error) {
	key, err := c.key()
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL, bytes.NewReader(c.Body))
	if err != nil {
		return nil, err
	}
	now := strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id + "." + now + "."))
	mac.Write(c.Body)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "browserpool")
	request.Header.Set("Webhook-Id", id)
	request.Header.Set("Webhook-Timestamp", now)
	request.Header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	return request, nil
}
