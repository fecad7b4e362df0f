package session

import (
	"context"
	"testing"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
)

func (r *rig) joinTo(holder *Session) *call {
	return r.begin(func(ctx context.Context) (*Session, error) {
		return holder.Hosted().Admit(ctx, Request{Client: "guest"})
	})
}

func TestJoinersPutOffAnUnusedSessionsEndByAtMostTheGrace(t *testing.T) {
	cfg := Config{IdleTimeout: time.Minute, MaxKeepAlive: time.Hour}
	bubbles(t, "idle", cfg, func(t *testing.T, r *rig) {
		holder, _ := r.open(job)
		conn := r.connect(r.joinTo(holder).served())
		sleep(joinGrace)
		r.command(conn, "Browser.getVersion", "{}")
		expectEnding(t, holder, fault.EndIdle, time.Minute)
	})
	bubbles(t, "kept", cfg, func(t *testing.T, r *rig) {
		holder, _ := r.open(Options{Name: job.Name, KeepAlive: time.Second})
		holder.Close()
		joiner := r.joinTo(holder).served()
		sleep(joinGrace)
		expectEnding(t, joiner, fault.EndKeepAlive, time.Second)
	})
	bubbles(t, "a visit within the time changes nothing", cfg, func(t *testing.T, r *rig) {
		holder, _ := r.open(job)
		joiner := r.joinTo(holder).served()
		sleep(40 * time.Second)
		joiner.Close()
		expectEnding(t, holder, fault.EndIdle, 20*time.Second)
	})
	bubbles(t, "after a longer one the holder has its whole time again", cfg, func(t *testing.T, r *rig) {
		holder, _ := r.open(job)
		joiner := r.joinTo(holder).served()
		sleep(10 * time.Minute)
		joiner.Close()
		expectEnding(t, holder, fault.EndIdle, time.Minute)
	})
}

func TestObserversHearOfJoinersAndNotOfOnlookers(t *testing.T) {
	bubble(t, Config{}, func(t *testing.T, r *rig) {
		holder, _ := r.open(job)
		r.watch("here").served()
		joiner := r.joinTo(holder).served()
		joined := r.eventsOf(Joined)
		expect(t, "events", len(joined), 1)
		expect(t, "the session", joined[0].Hosted, holder.Hosted())
		expect(t, "the joiner", joined[0].Session, joiner)
	})
}

func TestAJoinerOfAnEndedSessionDoesNotReachItsNamesake(t *testing.T) {
	bubble(t, Config{}, func(t *testing.T, r *rig) {
		first, _ := r.open(job)
		first.Close()
		r.open(job)
		r.joinTo(first).refused(fault.NotFound, "job")
		r.ask(Options{Name: job.Name, Join: true}).refused(fault.BadOption, "only for a CDP client")
	})
}
