package harness

import (
	"fmt"
	"net/http"
	"time"
)

// SessionRecord is the answer of /records/ID, or with fewer fields an entry of /records.
type SessionRecord struct {
	ID, Name, Tenant, State, Ending, Message, EndedBy, URL string
	Node, Via, Client, UserAgent, Mode, Browser, Recording string
	Labels, Gaps                                           []string
	Failed                                                 bool
	ArrivedAt, StartedAt, EndedAt                          time.Time
	WaitedSeconds, CPUSeconds                              float64
	PeakMemoryBytes                                        int64
	Timeline                                               []Note
	Files                                                  []RecordFile
}

// A Note is an event of a record's timeline.
type Note struct {
	At                      time.Time
	Kind, URL, Method, Text string
	Page, Repeats           int
}

// A RecordFile is one of a record's files.
type RecordFile struct {
	Name, Type  string
	Bytes, Page int
	StartedAt   time.Time
}

// RecordID asks for the id of the session's record.
func (c *Conn) RecordID() string {
	c.t.Helper()
	var record struct{ ID string }
	c.Must("", "Browserpool.getRecord", nil, &record)
	return record.ID
}

// WaitRecord waits for the last version of a record.
func (n *Node) WaitRecord(id string) (record SessionRecord) {
	n.t.Helper()
	Eventually(n.t, func() error {
		response := Do(n.t, n.Request(http.MethodGet, "/records/"+id, nil))
		if response.Status != http.StatusOK {
			return fmt.Errorf("the record %s: %d %s", id, response.Status, response.Body)
		}
		if record = Decode[SessionRecord](n.t, response.Body); record.State == "running" {
			return fmt.Errorf("the record %s is of a session that still runs", id)
		}
		return nil
	})
	return record
}

// FindRecord waits for a query to find a record, and then for the last version of the newest that it finds.
func (n *Node) FindRecord(query string) SessionRecord {
	n.t.Helper()
	var found struct{ Records []SessionRecord }
	Eventually(n.t, func() error {
		if found = Decode[struct{ Records []SessionRecord }](n.t, n.Get("/records?"+query)); len(found.Records) == 0 {
			return fmt.Errorf("no record has %s", query)
		}
		return nil
	})
	return n.WaitRecord(found.Records[0].ID)
}
