// Package schedule says when a watch runs next.
//
// What is shorter than a day goes by the time that has passed. The rest goes by the clock on the wall: a time
// that a clock change skips is run an hour later by that clock, and one that comes twice is run once.
package schedule

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

const (
	day         = 24 * time.Hour
	maxInterval = 3660 * day
	everyHour   = 1<<24 - 1
	// leapYears reaches the next 29 February from any day.
	leapYears = 9
)

var errShape = errors.New(`write hourly, daily, weekly, monthly, an interval such as 15m, 6h or 3d, or a cron line of five fields such as "30 9 * * mon-fri"`)

// Schedule is exactly one of its four kinds.
type Schedule struct {
	start    time.Time // in the schedule's zone
	shown    time.Time // the start as it was written, in UTC, which the clock may have skipped
	interval time.Duration
	days     int
	months   int
	cron     *cron.SpecSchedule
}

var (
	wholeDays  = regexp.MustCompile(`^([1-9][0-9]{0,2})([dw])$`)
	cronParser = cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DomL | cron.DowOrDom).WithMaxSearchYears(leapYears)
)

// Parse reads a schedule that counts from start, in start's zone. An error says what to write instead.
func Parse(text string, start time.Time) (Schedule, error) {
	text = strings.ToLower(strings.Join(strings.Fields(text), " "))
	s := Schedule{start: start, shown: wall(start)}
	interval, err := time.ParseDuration(text)
	switch match := wholeDays.FindStringSubmatch(text); {
	case text == "hourly":
		s.interval = time.Hour
	case text == "daily":
		s.days = 1
	case text == "weekly":
		s.days = 7
	case text == "monthly":
		s.months = 1
	case match != nil:
		if s.days, _ = strconv.Atoi(match[1]); match[2] == "w" {
			s.days *= 7
		}
	case err == nil && interval > 0 && interval <= maxInterval:
		s.interval = interval
	case strings.Contains(text, "tz="):
		return s, errors.New("give the zone as timezone, and not in the cron line")
	case strings.Count(text, " ") == 4 || strings.HasPrefix(text, "@"):
		return s, s.parseCron(text)
	default:
		return s, errShape
	}
	return s, nil
}

// ParseOnClock is [Parse] for a start that is a reading of the clock in zone, given as a time in UTC.
// If the clock skips that reading or shows it twice, the start follows the same rule as any run.
func ParseOnClock(text string, shown time.Time, zone *time.Location) (Schedule, error) {
	s, err := Parse(text, onClock(shown, zone))
	s.shown = shown
	return s, err
}

// Start returns the moment from which s counts.
func (s Schedule) Start() time.Time { return s.start }

func (s *Schedule) parseCron(text string) error {
	parsed, err := cronParser.Parse(text)
	if err != nil {
		return fmt.Errorf("%.120s; %w", err.Error(), errShape)
	}
	var ok bool
	if s.cron, ok = parsed.(*cron.SpecSchedule); !ok {
		return errShape
	}
	if s.cron.Location = time.UTC; s.cron.Next(s.start).IsZero() {
		return errors.New("no day fits that cron line; check its day and month")
	}
	return nil
}

// Shortest is the least time between two runs, or a day if that is less.
func (s Schedule) Shortest() time.Duration {
	switch {
	case s.interval > 0:
		return min(s.interval, day)
	case s.cron == nil:
		return day
	}
	shortest, first := day, s.cron.Next(wall(s.start))
	for at := first; at.Sub(first) <= day; {
		next := s.cron.Next(at)
		shortest, at = min(shortest, next.Sub(at)), next
	}
	return shortest
}

// Next returns the first run that is later than after. No run comes before the start.
func (s Schedule) Next(after time.Time) time.Time {
	zone := s.start.Location()
	switch {
	case s.cron != nil:
		if after.Before(s.start) {
			after = s.start.Add(-time.Nanosecond)
		}
		return s.nextByCron(after.In(zone))
	case after.Before(s.start):
		return s.start
	case s.interval > 0:
		return after.Add(s.interval - after.Sub(s.start)%s.interval)
	}
	// Each run is counted from the start, so that 31 January is followed by 28 February and then 31 March.
	longest := time.Duration(s.days+31*s.months) * day
	for n := int(after.Sub(s.start) / longest); ; n++ {
		if next := onClock(addMonths(s.shown, n*s.months).AddDate(0, 0, n*s.days), zone); next.After(after) {
			return next
		}
	}
}

func (s Schedule) nextByCron(after time.Time) time.Time {
	if s.cron.Hour&everyHour == everyHour {
		return s.nextInEveryHour(after)
	}
	// A time that was skipped up to two hours ago may still be to come.
	var best time.Time
	for at := s.cron.Next(wall(after).Add(-2 * time.Hour)); ; at = s.cron.Next(at) {
		next := onClock(at, after.Location())
		if next.After(after) && (best.IsZero() || next.Before(best)) {
			best = next
		}
		if next.After(after) && wall(next).Equal(at) {
			return best
		}
	}
}

// nextInEveryHour goes on through an hour that comes twice, as cron does for such a line.
func (s Schedule) nextInEveryHour(after time.Time) time.Time {
	for from := after.Add(time.Nanosecond); ; {
		next := from.Add(s.cron.Next(wall(from).Add(-time.Nanosecond)).Sub(wall(from)))
		_, change := from.ZoneBounds()
		if change.IsZero() || next.Before(change) {
			return next
		}
		from = change
	}
}

// wall returns what the clock shows at t, as a time in UTC, which has no clock changes.
func wall(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.Add(time.Duration(offset) * time.Second).UTC()
}

// onClock returns the first moment at which the clock in zone shows a time, or would have if it had not jumped.
// time.Date does not say which it picks.
func onClock(shown time.Time, zone *time.Location) time.Time {
	withOffsetOf := func(near time.Time) time.Time {
		_, offset := near.In(zone).Zone()
		return shown.Add(-time.Duration(offset) * time.Second).In(zone)
	}
	before, after := withOffsetOf(shown.Add(-day)), withOffsetOf(shown.Add(day))
	if !wall(before).Equal(shown) && wall(after).Equal(shown) {
		return after
	}
	return before
}

// addMonths stops at the end of a month that is too short.
func addMonths(t time.Time, months int) time.Time {
	first := t.AddDate(0, months, 1-t.Day())
	return first.AddDate(0, 0, min(t.Day(), first.AddDate(0, 1, -1).Day())-1)
}
