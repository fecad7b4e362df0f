package collect

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/docker/go-units"

	"github.com/browserpool/browserpool/cmd/internal/operator"
	"github.com/browserpool/browserpool/internal/tap"
)

// record is a session's, as a node describes it.
type record struct {
	ID, Name, Tenant, State, Ending, Message, EndedBy, URL string
	Node, Client, UserAgent, Mode, Recording               string
	Labels, Gaps                                           []string
	Failed                                                 bool
	ArrivedAt, StartedAt, EndedAt                          time.Time
	WaitedSeconds                                          float64
	CPUSeconds, PeakMemoryBytes                            *float64
	Timeline                                               []tap.Note
	Files                                                  []struct {
		Name  string
		Bytes float64
	}
}

func (r record) outcome() string {
	outcome := cmp.Or(r.Ending, r.State)
	if r.State == "gave_up" {
		outcome = r.State
	}
	if r.Failed {
		outcome += ",failed"
	}
	return outcome
}

func (r record) waited() string { return fmt.Sprintf("%.1fs", r.WaitedSeconds) }

func (r record) lasted() string {
	if r.StartedAt.IsZero() {
		return ""
	}
	return cmp.Or(r.EndedAt, time.Now()).Sub(r.StartedAt).Round(100 * time.Millisecond).String()
}

// RecordID returns the id in a record's address, as a client or the dashboard has it. An id stays as it is.
func RecordID(given string) string {
	given, _, _ = strings.Cut(strings.TrimSpace(given), "?")
	return path.Base(given)
}

// Records prints the newest records that pass a filter.
func (n Node) Records(filter url.Values, limit int, asJSON bool) error {
	return printList(n, "/records?"+filter.Encode(), "records", limit, asJSON, func(w io.Writer, records ...record) error {
		return writeTable(w, "ID\tARRIVED\tWAITED\tLASTED\tENDING\tTENANT\tNAME\tLABELS\tURL", records, func(r record) []any {
			return []any{r.ID, r.ArrivedAt, r.waited(), r.lasted(), r.outcome(), r.Tenant, r.Name, strings.Join(r.Labels, " "), r.URL}
		})
	})
}

func (n Node) record(id string) (r record, raw json.RawMessage, err error) {
	err = n.ask(http.MethodGet, routeOf("records", id), nil, &r, &raw)
	return r, raw, err
}

// ShowRecord prints a record and its timeline.
func (n Node) ShowRecord(id string, asJSON bool) error {
	r, raw, err := n.record(id)
	switch {
	case err != nil:
		return err
	case asJSON:
		return printJSON(raw)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	row := func(name string, values ...string) {
		if text := operator.PlainLine(strings.Join(values, " ")); text != "" {
			fmt.Fprintf(table, "%s\t%s\n", name, text)
		}
	}
	row("Record", r.ID)
	row("Session", r.Name)
	row("Tenant", r.Tenant)
	row("Labels", r.Labels...)
	row("Client", r.Client, r.UserAgent)
	row("Node", r.Node, r.Mode)
	row("Arrived", moment(r.ArrivedAt))
	row("Waited", r.waited())
	row("Lasted", r.lasted())
	if r.PeakMemoryBytes != nil && r.CPUSeconds != nil {
		row("Used", fmt.Sprintf("%s at most, and %.1fs of CPU", units.BytesSize(*r.PeakMemoryBytes), *r.CPUSeconds))
	}
	row("Ending", r.outcome())
	row("Cause", r.Message)
	row("Ended by", r.EndedBy)
	for _, file := range r.Files {
		row("File", file.Name, units.BytesSize(file.Bytes))
	}
	for _, gap := range r.Gaps {
		row("Missing", gap)
	}
	if err := table.Flush(); err != nil || len(r.Timeline) == 0 {
		return err
	}
	return writeTable(os.Stdout, "\nTIME\tPAGE\tEVENT\tDETAIL", r.Timeline, func(note tap.Note) []any {
		page, detail := "", []string{note.Method, note.Text, note.URL}
		if note.Page > 0 {
			page = fmt.Sprint(note.Page)
		}
		if note.Repeats > 0 {
			detail = append(detail, fmt.Sprintf("(%d times)", note.Repeats+1))
		}
		return []any{fmt.Sprintf("%.3fs", max(note.At.Sub(r.StartedAt).Seconds(), 0)), page, note.Kind, strings.Join(detail, " ")}
	})
}

// FetchRecord saves a record and its files in a folder of its own in dir.
func (n Node) FetchRecord(id, dir string) error {
	r, raw, err := n.record(id)
	if err != nil {
		return err
	}
	dir = filepath.Join(dir, notInName.ReplaceAllString(id, "-"))
	failures := []error{saveAs(filepath.Join(dir, "record.json"), bytes.NewReader(raw))}
	for _, file := range r.Files {
		failures = append(failures, n.saveFile(dir, id, file.Name))
	}
	if r.State == "running" {
		r.Gaps = append(r.Gaps, "The session still runs. Its logs and videos come at its end.")
	}
	for _, gap := range r.Gaps {
		fmt.Fprintln(os.Stderr, operator.PlainLine(gap))
	}
	return errors.Join(failures...)
}

func (n Node) saveFile(dir, id, name string) error {
	response, err := n.Do(context.Background(), http.MethodGet, routeOf("records", id, "files", name), "", nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return saveAs(filepath.Join(dir, notInName.ReplaceAllString(name, "-")), response.Body)
}
