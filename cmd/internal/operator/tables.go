package operator

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/docker/go-units"
)

// The most characters that a table shows of a page's URL and title.
const (
	urlWidth   = 60
	titleWidth = 40
)

type usage struct{ Active, Limit int }

func (u usage) String() string { return fmt.Sprintf("%d of %d", u.Active, u.Limit) }

// WriteStatus prints an answer of /status.
func WriteStatus(w io.Writer, answer []byte) error {
	var status struct {
		Node            string
		Sessions, Pages usage
		Queue           struct {
			Waiting, Limit    int
			OldestWaitSeconds float64
		}
		Browsers []struct {
			ID, Mode, State, Health string
			Sessions, Pages         int
			AgeSeconds, MemoryBytes int64
		}
		Nodes []struct {
			Name, Address string
			Paused        bool
			Sessions      usage
		}
	}
	if err := json.Unmarshal(answer, &status); err != nil {
		return fmt.Errorf("read the status: %w", err)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Node\t%s\nSessions\t%s\nPages\t%s\nQueue\t%s, longest wait %s\n", status.Node, status.Sessions, status.Pages,
		usage{status.Queue.Waiting, status.Queue.Limit}, seconds(status.Queue.OldestWaitSeconds))
	if len(status.Nodes) > 0 {
		fmt.Fprintln(table, "\nNODE\tSTATE\tSESSIONS\tADDRESS")
	}
	for _, node := range status.Nodes {
		state := "serving"
		if node.Paused {
			state = "paused"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", node.Name, state, node.Sessions, node.Address)
	}
	if len(status.Browsers) > 0 {
		fmt.Fprintln(table, "\nBROWSER\tMODE\tSTATE\tHEALTH\tSESSIONS\tPAGES\tMEMORY\tAGE")
	}
	for _, b := range status.Browsers {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%d\t%s\t%s\n", b.ID, b.Mode, b.State, b.Health, b.Sessions, b.Pages, memory(b.MemoryBytes), seconds(float64(b.AgeSeconds)))
	}
	return table.Flush()
}

// WriteSessions prints an answer of /sessions, and a warning if it lacks some.
func WriteSessions(w, warnings io.Writer, answer []byte) error {
	var list struct {
		Partial  bool
		Sessions []struct {
			Name, Tenant, State, Mode, Node, Client string
			Pages                                   int
			ArrivedAt                               time.Time
			IdleSeconds                             float64
			MemoryBytes                             int64
			CPUSeconds                              *float64
			URL, Title                              string
		}
	}
	if err := json.Unmarshal(answer, &list); err != nil {
		return fmt.Errorf("read the sessions: %w", err)
	}
	if list.Partial {
		fmt.Fprintln(warnings, "Redis or a node did not answer, so sessions may be missing.")
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tTENANT\tSTATE\tMODE\tPAGES\tAGE\tIDLE\tNODE\tCLIENT\tMEMORY\tCPU\tURL\tTITLE")
	for _, s := range list.Sessions {
		cpu := "-"
		if s.CPUSeconds != nil {
			cpu = fmt.Sprintf("%.1fs", *s.CPUSeconds)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", s.Name, s.Tenant, s.State, s.Mode, s.Pages,
			seconds(time.Since(s.ArrivedAt).Seconds()), seconds(s.IdleSeconds), s.Node, cmp.Or(s.Client, "-"),
			memory(s.MemoryBytes), cpu, pageText(s.URL, urlWidth), pageText(s.Title, titleWidth))
	}
	return table.Flush()
}

func pageText(text string, width int) string { return cmp.Or(shorten(PlainLine(text), width), "-") }

func memory(bytes int64) string {
	if bytes <= 0 {
		return "-"
	}
	return units.BytesSize(float64(bytes))
}

func seconds(n float64) time.Duration { return time.Duration(max(n, 0)) * time.Second }
