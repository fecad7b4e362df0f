package record

import (
	"errors"
	"strings"
)

// A Level is what a record holds besides its timeline.
type Level struct {
	Logs, Video bool
	// OnFailure keeps those only if the session failed.
	OnFailure bool
}

// ParseLevel reads words such as "logs,video,on-failure". An error says what they must be.
func ParseLevel(words string) (level Level, err error) {
	for _, word := range strings.FieldsFunc(strings.ToLower(words), func(r rune) bool { return r == ',' || r == ' ' }) {
		switch word {
		case "timeline":
		case "logs":
			level.Logs = true
		case "video":
			level.Video = true
		case "on-failure":
			level.OnFailure = true
		default:
			return Level{}, errors.New("timeline, or some of logs, video and on-failure, as in logs,on-failure")
		}
	}
	if level == (Level{OnFailure: true}) {
		level.Logs, level.Video = true, true
	}
	return level, nil
}

func (l Level) String() string {
	var words []string
	if l.Logs {
		words = append(words, "logs")
	}
	if l.Video {
		words = append(words, "video")
	}
	if l.OnFailure {
		words = append(words, "on-failure")
	}
	if words == nil {
		return "timeline"
	}
	return strings.Join(words, ",")
}
