package cdp

import (
	"encoding/json"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
)

// chromeWithCookies answers every read of its cookies with the same.
type chromeWithCookies struct {
	*fakeChrome
	cookies json.RawMessage
}

func (c chromeWithCookies) Write(messages [][]byte) error {
	for _, message := range messages {
		var command fakeCommand
		if err := json.Unmarshal(message, &command); err != nil {
			return err
		}
		if command.Method == "Storage.getCookies" {
			c.send(command.Session, object{"id": command.ID, "result": object{"cookies": c.cookies}})
		} else if err := c.fakeChrome.Write([][]byte{message}); err != nil {
			return err
		}
	}
	return nil
}

func TestAPartitionIsReadAsAnObjectOrAsASite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := NewMux(chromeWithCookies{newFakeChrome(), json.RawMessage(`[
			{"name": "plain"},
			{"name": "site", "partitionKey": "https://a.example"},
			{"name": "object", "partitionKey": {"topLevelSite": "https://b.example", "hasCrossSiteAncestor": true}}]`)}, Profile, slog.New(slog.DiscardHandler))
		go func() { _ = m.Run(t.Context()) }()
		want := []Cookie{
			{Name: "plain"},
			{Name: "site", Partition: CookiePartition{TopLevelSite: "https://a.example"}},
			{Name: "object", Partition: CookiePartition{TopLevelSite: "https://b.example", CrossSiteAncestor: true}},
		}
		if got, err := m.Cookies(t.Context()); err != nil || !slices.Equal(got, want) {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}
