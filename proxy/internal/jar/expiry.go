package jar

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	lastExpiry   = 253402300799 // the end of the year 9999
	windowsEpoch = 11644473600  // seconds from 1601 to 1970
)

const (
	inMilliseconds reason = "with its expiry read as milliseconds"
	inMicroseconds reason = "with its expiry read as microseconds"
	inUTC          reason = "with its expiry read as UTC, since it names no time zone"
)

var (
	decimal     = regexp.MustCompile(`^[-+]?[0-9]+(\.[0-9]*)?([eE][-+]?[0-9]+)?$`)
	numericDate = regexp.MustCompile(`^[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2}`)
	// dateFrills are a weekday, and the name that JavaScript gives a time zone after its offset.
	dateFrills = regexp.MustCompile(`^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? *| \(.*\)$`)

	// The layouts of ISO 8601, HTTP, Set-Cookie and JavaScript. None has Go's "MST", which takes a zone that it does not know for UTC.
	dateLayouts = []string{
		"2006-01-02T15:04:05", "2006-01-02 15:04:05", "2006-01-02T15:04", "2006-01-02 15:04", time.DateOnly,
		"2 Jan 2006 15:04:05", "2-Jan-2006 15:04:05", "2 Jan 06 15:04:05", "2-Jan-06 15:04:05", "Jan 2 2006 15:04:05", "Jan 2 15:04:05 2006",
	}
	zoneLayouts = []string{"Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " GMT", " UTC", " GMT-0700", ""}
)

// readExpiry takes a number, a date, or a word for no expiry. An error completes a sentence about the text.
func (e *entry) readExpiry(text string) error {
	text = strings.ToUpper(strings.Join(strings.Fields(text), " "))
	switch {
	case text == "" || text == "SESSION":
	case decimal.MatchString(text):
		number, _ := strconv.ParseFloat(text, 64) // out of range, it is infinite
		e.Expires = min(max(e.inSeconds(number), 0), lastExpiry)
	case numericDate.MatchString(text):
		return errors.New("is ambiguous, since its day and month could be either way round; write it like 2030-01-31T12:00:00Z")
	case !e.readDate(dateFrills.ReplaceAllString(text, "")):
		return errors.New("is not a time; give a number of seconds since 1970, a date like 2030-01-31T12:00:00Z or Thu, 31 Jan 2030 12:00:00 GMT, or -1 for no expiry")
	}
	return nil
}

// inSeconds tells the unit by the size. Each range is a few centuries from 2001 on, and in seconds would be past the year 30000.
func (e *entry) inSeconds(number float64) float64 {
	switch {
	case 1e12 <= number && number < 1e13: // JavaScript's, and Firefox's database
		e.changes = append(e.changes, inMilliseconds)
		return number / 1e3
	case 1e15 <= number && number < 1e16:
		e.changes = append(e.changes, inMicroseconds)
		return number / 1e6
	case (windowsEpoch+1e9)*1e6 <= number && number < 2e16: // Chrome's database
		e.changes = append(e.changes, inMicroseconds)
		return number/1e6 - windowsEpoch
	}
	return number
}

func (e *entry) readDate(text string) bool {
	for _, date := range dateLayouts {
		for _, zone := range zoneLayouts {
			at, err := time.Parse(date+zone, text)
			if err != nil {
				continue
			}
			// Programs write no expiry as their zero time, or as the date of -1.
			if at.Year() > 1 && at.Unix() != -1 {
				e.Expires = min(max(float64(at.UnixMilli())/1e3, 1), lastExpiry)
				if zone == "" {
					e.changes = append(e.changes, inUTC)
				}
			}
			return true
		}
	}
	return false
}
