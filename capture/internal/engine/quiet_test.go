package engine

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
)

func fetching(address string, headers network.Headers) *network.EventRequestWillBeSent {
	return &network.EventRequestWillBeSent{
		RequestID: network.RequestID(address), Type: network.ResourceTypeFetch,
		Request: &network.Request{Method: "GET", URL: "https://a.test" + address, Headers: headers},
	}
}

func TestOnlyTimesAndRandomFractionsMakeRepeats(t *testing.T) {
	now := time.Now()
	for _, test := range []struct {
		format string
		first  int64
		waited int
	}{
		{"/news?_=%d", now.UnixMilli(), maxRepeats},
		{"/news/%d", now.Unix(), maxRepeats},
		{"/news?r=0.%d", 8214630957312, maxRepeats},
		{"/product/%d", 4006381333931, 5},
		{"/posts?before=%d", now.AddDate(0, 0, -1).UnixMilli(), 5},
	} {
		var seen traffic
		for i := range int64(5) {
			seen.begin(fetching(fmt.Sprintf(test.format, test.first+i), nil))
		}
		if len(seen.open) != test.waited {
			t.Errorf("%s: %d of 5 are waited for, want %d", test.format, len(seen.open), test.waited)
		}
	}
}

func TestRequestThatSaysItIsALongPollIsSoonGivenUp(t *testing.T) {
	for request, want := range map[*network.EventRequestWillBeSent]time.Duration{
		fetching("/socket.io/?transport=polling", nil):                    namedPoll,
		fetching("/v1/kv/a?index=7&wait=30s", nil):                        namedPoll,
		fetching("/pods?watch=true", nil):                                 namedPoll,
		fetching("/Firestore/Listen/channel?VER=8", nil):                  namedPoll,
		fetching("/news", network.Headers{"accept": "text/event-stream"}): namedPoll,
		fetching("/news", network.Headers{"Prefer": "wait=60"}):           namedPoll,
		fetching("/orders?wait=0", network.Headers{"Accept": "*/*"}):      longPoll,
		fetching("/shop?watch=1234", nil):                                 longPoll,
		fetching("/pollen", nil):                                          longPoll,
	} {
		if got := patienceFor(request); got != want {
			t.Errorf("%s %v is given %s, want %s", request.Request.URL, request.Request.Headers, got, want)
		}
	}
}
