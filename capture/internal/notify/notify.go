// Package notify sends webhooks and mail. A message is stored by the transaction that calls for it,
// and sent at least once, with the same id each time.
package notify

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/tasks"
	"github.com/browserpool/browserpool/pool"
)

const (
	webhooksAtOnce = 32
	mailsAtOnce    = 2
	// unsentAfter is how long a node without a mail server leaves a mail to the others, before it says so.
	unsentAfter = 10 * time.Minute
)

// pauses come between the attempts, which so span about a day.
var pauses = []time.Duration{
	time.Second, 5 * time.Second, 30 * time.Second, 2 * time.Minute, 10 * time.Minute,
	30 * time.Minute, time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour,
}

var (
	webhooks = tasks.Queue[parcel[call]]("webhook")
	mails    = tasks.Queue[parcel[Mail]]("mail")
)

// Delivery is how far a message has got.
type Delivery struct {
	Channel  string `json:"channel" enum:"webhook,email"`
	To       string `json:"to" doc:"The mail address, or the webhook's host."`
	State    string `json:"state" enum:"pending,delivered,failed"`
	Attempts int    `json:"attempts"`
	Error    string `json:"error,omitempty" doc:"Why the last attempt failed."`
}

const (
	statePending   = "pending"
	stateDelivered = "delivered"
	stateFailed    = "failed"
)

// A parcel is a message on its way. It outlasts the job or run that it tells of.
type parcel[T any] struct {
	ID       string   `json:"id"`
	About    string   `json:"about"`
	Delivery Delivery `json:"delivery"`
	Message  T        `json:"message"`
	Waits    int      `json:"waits,omitzero"` // how often it has been due for unsentAfter
}

func deliveries(about string) string { return "delivery/" + about + "/" }

func post[T any](tx *store.Tx, queue tasks.Queue[parcel[T]], about, to, channel string, message T) {
	p := parcel[T]{ID: store.NewID(), About: about, Delivery: Delivery{Channel: channel, To: to, State: statePending}, Message: message}
	tx.Put(deliveries(about)+p.ID, p.Delivery)
	queue.Add(tx, time.Now(), p)
}

// Deliveries lists the messages about a job or a run, by its id.
func Deliveries(ctx context.Context, s *store.Store, about string) ([]Delivery, error) {
	return store.List[Delivery](ctx, s, store.Range{Prefix: deliveries(about)})
}

// Forget removes that list. Messages that are on their way are still sent.
func Forget(tx *store.Tx, about string) {
	for _, key := range tx.Keys(store.Range{Prefix: deliveries(about)}) {
		tx.Delete(key)
	}
}

// Sender sends the messages of all nodes.
type Sender struct {
	cfg    tasks.Config
	mailer *Mailer
	egress func(tenant string) (pool.Egress, error)
	sent   *prometheus.CounterVec
}

// NewSender leaves mail to other nodes if mailer is nil. egress gives a tenant's policy
// as it is at the time of sending, or an error if the tenant is gone.
func NewSender(cfg tasks.Config, mailer *Mailer, egress func(tenant string) (pool.Egress, error)) *Sender {
	sent := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "browserpool_notifications_total", Help: "Attempts to send a webhook or a mail, by the state in which they left it.",
	}, []string{"channel", "state"})
	for _, state := range []string{statePending, stateDelivered, stateFailed} {
		sent.WithLabelValues(channelWebhook, state)
		sent.WithLabelValues(channelMail, state)
	}
	cfg.Metrics.MustRegister(sent, cfg.Store.Gauge("browserpool_notifications_pending", "Webhooks and mails that the fleet has yet to deliver.", webhooks.Prefix(), mails.Prefix()))
	return &Sender{cfg, mailer, egress, sent}
}

// Run sends until ctx ends.
func (s *Sender) Run(ctx context.Context) {
	var queues sync.WaitGroup
	queues.Go(func() { webhooks.Run(ctx, s.cfg, webhooksAtOnce, deliver(s, webhooks, s.callWebhook)) })
	mailing := tasks.Worker[parcel[Mail]]{AtOnce: mailsAtOnce, Handle: deliver(s, mails, s.mailer.send)}
	if s.mailer == nil {
		mailing.Handle, mailing.Late = s.unsent, unsentAfter
	}
	mails.RunWith(ctx, s.cfg, mailing)
	queues.Wait()
}

// unsent shows why a mail is still waiting. No server has seen it, so it keeps its attempts and its last reply.
// Its waits are counted apart, which ends a mail that no node will ever take.
func (s *Sender) unsent(_ context.Context, p parcel[Mail]) (func(*store.Tx) error, error) {
	shown := p.Delivery
	shown.Error = fmt.Sprintf("no node took it in %.0f minutes: either those with a mail server have a backlog, or none runs; start one with --smtp and --mail-from", unsentAfter.Minutes())
	if p.Delivery.Error != "" {
		shown.Error += ". At its last attempt, " + p.Delivery.Error
	}
	if p.Waits = oneMore(p.Waits); p.Waits > len(pauses) {
		shown.State = stateFailed
	}
	return record(s, mails, p, shown, p.Waits), nil
}

func oneMore(tries int) int { return min(max(tries, 0), len(pauses)) + 1 }

// final marks a failure that another attempt would only repeat.
type final struct{ error }

func deliver[T any](s *Sender, queue tasks.Queue[parcel[T]], send func(ctx context.Context, id string, message T) error) tasks.Handler[parcel[T]] {
	return func(ctx context.Context, p parcel[T]) (func(*store.Tx) error, error) {
		err := contain.Run(s.cfg.Log, func() error { return send(ctx, p.ID, p.Message) })
		if err != nil && ctx.Err() != nil {
			return nil, err
		}
		d := &p.Delivery
		d.Attempts = oneMore(d.Attempts)
		switch _, hopeless := errors.AsType[final](err); {
		case err == nil:
			d.State, d.Error = stateDelivered, ""
		case hopeless || d.Attempts > len(pauses):
			d.State, d.Error = stateFailed, err.Error()
		default:
			d.Error = err.Error()
		}
		return record(s, queue, p, *d, d.Attempts), nil
	}
}

// record logs and counts a try, which is counted from 1. What it returns stores the delivery, and queues p again if that is pending.
func record[T any](s *Sender, queue tasks.Queue[parcel[T]], p parcel[T], d Delivery, try int) func(*store.Tx) error {
	log := s.cfg.Log.With("channel", d.Channel, "about", p.About, "attempts", d.Attempts, "error", d.Error)
	switch d.State {
	case stateFailed:
		log.Warn("a notification was given up")
	case statePending:
		log.Warn("a notification failed and will be tried again")
	}
	s.sent.WithLabelValues(d.Channel, d.State).Inc()
	return func(tx *store.Tx) error {
		if key := deliveries(p.About) + p.ID; tx.Get(key, nil) {
			tx.Put(key, d)
		}
		if d.State == statePending {
			queue.Add(tx, time.Now().Add(pauses[try-1]), p)
		}
		return nil
	}
}
