package schedule

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

const layout = "2006-01-02 15:04 -07"

func parse(t *testing.T, text, zone, start string) Schedule {
	t.Helper()
	location, err := time.LoadLocation(zone)
	if err != nil {
		t.Fatal(err)
	}
	from, err := time.ParseInLocation("2006-01-02 15:04", start, location)
	if err != nil {
		t.Fatal(err)
	}
	s, err := Parse(text, from)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return s
}

// Berlin's clocks skip 02:00 to 03:00 on 28 March 2027, and show that hour twice on 31 October.
func TestRunsComeWhenAPersonExpects(t *testing.T) {
	for _, c := range []struct{ text, zone, start, want string }{
		{"monthly", "UTC", "2027-01-31 09:00", "2027-02-28 09:00 +00, 2027-03-31 09:00 +00, 2027-04-30 09:00 +00, 2027-05-31 09:00 +00"},
		{"monthly", "UTC", "2027-12-30 09:00", "2028-01-30 09:00 +00, 2028-02-29 09:00 +00, 2028-03-30 09:00 +00"},
		{" Daily ", "Europe/Berlin", "2027-03-27 09:00", "2027-03-28 09:00 +02, 2027-03-29 09:00 +02"},
		{"daily", "Europe/Berlin", "2027-03-27 02:30", "2027-03-28 03:30 +02, 2027-03-29 02:30 +02"},
		{"daily", "Europe/Berlin", "2027-10-30 02:30", "2027-10-31 02:30 +02, 2027-11-01 02:30 +01"},
		{"daily", "America/New_York", "2027-03-13 02:30", "2027-03-14 03:30 -04, 2027-03-15 02:30 -04"},
		{"daily", "America/New_York", "2027-11-06 01:30", "2027-11-07 01:30 -04, 2027-11-08 01:30 -05"},
		{"weekly", "Europe/Berlin", "2027-10-25 08:00", "2027-11-01 08:00 +01, 2027-11-08 08:00 +01"},
		{"3d", "Europe/Berlin", "2027-03-27 09:00", "2027-03-30 09:00 +02, 2027-04-02 09:00 +02"},
		{"hourly", "Europe/Berlin", "2027-10-31 01:10", "2027-10-31 02:10 +02, 2027-10-31 02:10 +01, 2027-10-31 03:10 +01"},
		{"15m", "UTC", "2027-01-01 23:40", "2027-01-01 23:55 +00, 2027-01-02 00:10 +00"},
		{"30 2 * * *", "Europe/Berlin", "2027-03-27 12:00", "2027-03-28 03:30 +02, 2027-03-29 02:30 +02"},
		{"30 2,3 * * *", "Europe/Berlin", "2027-03-27 12:00", "2027-03-28 03:30 +02, 2027-03-29 02:30 +02"},
		{"30 2 * * *", "Europe/Berlin", "2027-10-30 12:00", "2027-10-31 02:30 +02, 2027-11-01 02:30 +01"},
		{"*/30 * * * *", "Europe/Berlin", "2027-10-31 01:45", "2027-10-31 02:00 +02, 2027-10-31 02:30 +02, 2027-10-31 02:00 +01, 2027-10-31 02:30 +01, 2027-10-31 03:00 +01"},
		{"*/30 * * * *", "Europe/Berlin", "2027-03-28 01:15", "2027-03-28 01:30 +01, 2027-03-28 03:00 +02"},
		{"0 0 * * *", "America/Santiago", "2027-09-04 12:00", "2027-09-05 01:00 -03, 2027-09-06 00:00 -03"},
		{"0 9 * * MON-FRI", "Asia/Tokyo", "2027-01-01 10:00", "2027-01-04 09:00 +09, 2027-01-05 09:00 +09"},
		{"0 9 * * 6-7", "UTC", "2027-01-01 10:00", "2027-01-02 09:00 +00, 2027-01-03 09:00 +00, 2027-01-09 09:00 +00"},
		{"0 9 5 * mon", "UTC", "2027-01-01 10:00", "2027-01-04 09:00 +00, 2027-01-05 09:00 +00, 2027-01-11 09:00 +00"},
		{"0 9 L * *", "UTC", "2027-01-31 10:00", "2027-02-28 09:00 +00, 2027-03-31 09:00 +00"},
		{"0 0 29 2 *", "UTC", "2096-03-01 00:00", "2104-02-29 00:00 +00"},
		{"@daily", "Europe/Berlin", "2027-01-01 10:00", "2027-01-02 00:00 +01"},
	} {
		s := parse(t, c.text, c.zone, c.start)
		var got []string
		for at := s.start; len(got) <= strings.Count(c.want, ","); {
			at = s.Next(at.UTC())
			got = append(got, at.In(s.start.Location()).Format(layout))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s in %s from %s:\n got %s\nwant %s", c.text, c.zone, c.start, strings.Join(got, ", "), c.want)
		}
	}
}

func TestTheNextRunIsTheSameFromAnyMomentBeforeIt(t *testing.T) {
	for _, zone := range []string{"UTC", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"} {
		for _, text := range []string{"daily", "weekly", "monthly", "7h", "15,45 0-3 * * *", "20 * * * sun"} {
			s := parse(t, text, zone, "2027-01-31 02:15")
			for at := s.start; at.Year() < 2029; {
				next := s.Next(at)
				if !next.After(at) {
					t.Fatalf("%s in %s: %s is followed by %s", text, zone, at, next)
				}
				if between := at.Add(rand.N(next.Sub(at))); !s.Next(between).Equal(next) {
					t.Fatalf("%s in %s: from %s it is %s, and from %s it is %s", text, zone, at, next, between, s.Next(between))
				}
				at = next
			}
		}
	}
}

func TestNoRunComesBeforeTheStart(t *testing.T) {
	for _, text := range []string{"daily", "15m", "0 9 * * *"} {
		if s := parse(t, text, "Europe/Berlin", "2027-06-01 09:00"); !s.Next(s.start.AddDate(0, -1, 0)).Equal(s.start) {
			t.Errorf("%s begins at %s", text, s.Next(s.start.AddDate(0, -1, 0)))
		}
	}
}

func TestTheShortestGapIsFound(t *testing.T) {
	for text, want := range map[string]time.Duration{"90s": 90 * time.Second, "monthly": day, "0,5 9 * * mon": 5 * time.Minute, "0 0,23 * * *": time.Hour} {
		if got := parse(t, text, "UTC", "2027-01-01 10:00").Shortest(); got != want {
			t.Errorf("%s: %s, want %s", text, got, want)
		}
	}
}

func TestWhatIsNoScheduleIsRefused(t *testing.T) {
	for _, text := range []string{
		"", "often", "15", "0s", "-5m", "0d", "99999h", "* * * *", "* * * * * *", "61 * * * *", "0 0 30 2 *", "*/0 * * * *",
		"TZ=UTC * * * *", "CRON_TZ=", "@every 5m", "@manual", "@reboot",
	} {
		if _, err := Parse(text, time.Now()); err == nil {
			t.Errorf("%q was taken", text)
		}
	}
}
