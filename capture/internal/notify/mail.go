package notify

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	netmail "net/mail"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/wneessen/go-mail"

	"github.com/browserpool/browserpool/internal/store"
)

const (
	channelMail = "email"
	mailTimeout = 30 * time.Second
	maxSubject  = 150
)

// allowance is an entry of --mail-to.
var allowance = regexp.MustCompile(`^([^\s@<>*]+@)?[\pL\pN-]+(\.[\pL\pN-]+)*$`)

// Mail is one message to one person, as plain text and as HTML.
type Mail struct {
	To      string `json:"to"`
	Subject string `json:"subject"`
	Text    string `json:"text"`
	HTML    string `json:"html"`
}

// Post stores the mail, which is about a run.
func (m Mail) Post(tx *store.Tx, about string) { post(tx, mails, about, m.To, channelMail, m) }

// Mailer knows an SMTP server.
type Mailer struct {
	server   *url.URL
	port     int
	from     *netmail.Address
	allowed  []string // addresses and domains, in lower case; none means all
	implicit bool     // TLS from the first byte, and not by STARTTLS
	policy   mail.TLSPolicy
	tls      *tls.Config
}

// NewMailer takes an address such as smtp://USER:PASSWORD@host:587. No error quotes it.
func NewMailer(address, from string, allowed []string) (*Mailer, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Scheme != "smtp" && u.Scheme != "smtps" || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" ||
		u.Fragment != "" || u.RawQuery != "" && u.RawQuery != "tls=off" {
		return nil, errors.New("--smtp must be like smtp://USER:PASSWORD@host:587 or smtps://host:465, with the login percent-encoded; its only option is ?tls=off")
	}
	m := &Mailer{server: u, implicit: u.Scheme == "smtps", policy: mail.TLSMandatory, tls: &tls.Config{ServerName: u.Hostname()}}
	standard := "587"
	if m.implicit {
		standard = "465"
	}
	if m.port, err = strconv.Atoi(cmp.Or(u.Port(), standard)); err != nil || m.port < 1 || m.port > 65535 {
		return nil, errors.New("--smtp needs a port from 1 to 65535")
	}
	if m.implicit || u.RawQuery != "" || u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback() {
		m.policy = mail.NoTLS
	}
	if m.from, err = netmail.ParseAddress(from); err != nil {
		return nil, errors.New(`--smtp needs --mail-from, an address such as watch@example.com or "Watches <watch@example.com>"`)
	}
	for _, entry := range allowed {
		entry = strings.ToLower(strings.TrimPrefix(strings.TrimSpace(entry), "@"))
		if !allowance.MatchString(entry) {
			return nil, fmt.Errorf("--mail-to has %.100q; write an address such as ann@example.com, or a domain such as example.com, and list each subdomain", entry)
		}
		m.allowed = append(m.allowed, entry)
	}
	return m, nil
}

// Check refuses an address that m would not send to. A nil Mailer sends to none.
func (m *Mailer) Check(address string) error {
	if m == nil {
		return errors.New(`this server cannot send mail; use "webhook", or start it with --smtp and --mail-from`)
	}
	lower := strings.ToLower(address)
	name, domain, _ := strings.Cut(lower, "@")
	// Some mail servers pass name%other.org@domain, and its like, on to the other host.
	inDomain := slices.Contains(m.allowed, domain) && !strings.ContainsAny(name, `%!"`) && !strings.Contains(domain, "@")
	if len(m.allowed) > 0 && !inDomain && !slices.Contains(m.allowed, lower) {
		return fmt.Errorf("this server may not send mail to %.100q; use another address, or add it to --mail-to", address)
	}
	return nil
}

func (m *Mailer) send(ctx context.Context, id string, letter Mail) error {
	if err := m.Check(letter.To); err != nil { // the list may have changed since the watch was made
		return final{err}
	}
	message, err := m.compose(id, letter)
	if err != nil {
		return final{err}
	}
	// The library stops watching ctx once it has dialled, and leaves the socket open if the greeting fails.
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	options := []mail.Option{
		mail.WithPort(m.port), mail.WithTLSPolicy(m.policy), mail.WithTLSConfig(m.tls),
		mail.WithTimeout(mailTimeout), mail.WithoutNoop(), mail.WithoutRset(),
		mail.WithDialContextFunc(func(dialling context.Context, network, address string) (net.Conn, error) {
			conn, err := m.dial(dialling, network, address)
			if err == nil {
				context.AfterFunc(ctx, func() { conn.Close() })
			}
			return conn, err
		}),
	}
	if password, ok := m.server.User.Password(); ok {
		options = append(options, mail.WithUsername(m.server.User.Username()), mail.WithPassword(password),
			mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlainNoEnc, mail.SMTPAuthLoginNoEnc, mail.SMTPAuthCramMD5))
	}
	client, err := mail.NewClient(m.server.Hostname(), options...)
	if err != nil {
		return err
	}
	err = client.DialAndSendWithContext(ctx, message)
	if message.IsDelivered() {
		return nil
	}
	if refusal, ok := errors.AsType[*mail.SendError](err); ok && refusal.ErrorCode() != 0 {
		return explainRefusal(refusal, m.from.Address, letter.To)
	}
	return fmt.Errorf("cannot send mail (%.*s); check --smtp", maxReply, fmt.Sprint(err))
}

func (m *Mailer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if m.implicit {
		return (&tls.Dialer{Config: m.tls}).DialContext(ctx, network, address)
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

func (m *Mailer) compose(id string, letter Mail) (*mail.Msg, error) {
	message := mail.NewMsg(mail.WithNoDefaultUserAgent())
	message.FromMailAddress(m.from)
	if err := message.To(letter.To); err != nil {
		return nil, err
	}
	message.Subject(subjectLine(letter.Subject))
	message.SetMessageIDWithValue(id + m.from.Address[strings.LastIndexByte(m.from.Address, '@'):])
	message.SetGenHeader("Auto-Submitted", "auto-generated")
	message.SetBodyString(mail.TypeTextPlain, letter.Text)
	message.AddAlternativeString(mail.TypeTextHTML, letter.HTML)
	return message, nil
}

// subjectLine makes one short line. It breaks up "=?", which a mail reader would take for the start of an encoded word.
func subjectLine(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	return fmt.Sprintf("%.*s", maxSubject, strings.ReplaceAll(strings.Join(words, " "), "=?", "= ?"))
}
