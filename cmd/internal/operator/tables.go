package operator

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"text/tabwriter"
	"time"

	"github.com/docker/go-units"
)

// The most characters that a table shows of a page's URL and title.
const (
	urlWidth   = 60
	titleWidth = 40
)

// list asks for the route of that name, and prints the answer as JSON or else as the table that write makes of it.
func list[T any](c *Client, name, tenant string, asJSON bool, write func(table io.Writer, answer T)) error {
	answer, err := c.Call(http.MethodGet, "/"+name+tenantQuery(tenant))
	if err != nil {
		return err
	}
	if asJSON {
		_, err = os.Stdout.Write(plainJSON(answer))
		return err
	}
	return writeTable(os.Stdout, name, answer, write)
}

func writeTable[T any](w io.Writer, name string, answer []byte, write func(io.Writer, T)) error {
	var decoded T
	if err := json.Unmarshal(answer, &decoded); err != nil {
		return fmt.Errorf("read the %s: %w", name, err)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	write(table, decoded)
	return table.Flush()
}

type usage struct{ Active, Limit int }

func (u usage) String() string { return fmt.Sprintf("%d of %d", u.Active, u.Limit) }

type status struct {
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

func writeStatus(table io.Writer, status status) {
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
}

type sessions struct {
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

func writeSessions(table io.Writer, list sessions) {
	if list.Partial {
		fmt.Fprintln(os.Stderr, "Redis or a node did not answer, so sessions may be missing.")
	}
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
}

type profiles struct {
	Profiles []struct {
		Name, State, Node string
		Sessions          int
	}
}

func writeProfiles(table io.Writer, list profiles) {
	fmt.Fprintln(table, "NAME\tSTATE\tSESSIONS\tNODE")
	for _, p := range list.Profiles {
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\n", p.Name, p.State, p.Sessions, p.Node)
	}
}

type jars struct {
	Jars []struct {
		Name, Problem string
		Cookies       int
		UpdatedAt     time.Time
	}
}

func writeJars(table io.Writer, list jars) {
	fmt.Fprintln(table, "NAME\tCOOKIES\tUPDATED")
	for _, jar := range list.Jars {
		fmt.Fprintf(table, "%s\t%d\t%s\n", jar.Name, jar.Cookies, cmp.Or(jar.Problem, jar.UpdatedAt.Format(time.RFC3339)))
	}
}

func pageText(text string, width int) string { return cmp.Or(shorten(PlainLine(text), width), "-") }

func memory(bytes int64) string {
	if bytes <= 0 {
		return "-"
	}
	return units.BytesSize(float64(bytes))
}

func seconds(n float64) time.Duration { return time.Duration(max(n, 0)) * time.Second }
