package bench

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

const reportVersion = 1

// A Report is the outcome of a run, and its JSON form.
type Report struct {
	Version   int      `json:"version"`
	Endpoints []string `json:"endpoints"`
	Rows      []Row    `json:"rows"`
}

// A Row is one figure for every endpoint.
type Row struct {
	Name           string             `json:"name"`
	Title          string             `json:"title"`
	Unit           string             `json:"unit"`
	HigherIsBetter bool               `json:"higherIsBetter"`
	Values         map[string]float64 `json:"values"` // by endpoint
}

// WriteTable prints each figure, with its ratio to the first endpoint's.
func (r Report) WriteTable(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\t%s\n", strings.Join(r.Endpoints, "\t"))
	for _, row := range r.Rows {
		fmt.Fprint(table, row.Title)
		for i, name := range r.Endpoints {
			value, decimals := row.Values[name], 0
			for limit := 100.0; value < limit && decimals < 3; limit /= 10 {
				decimals++
			}
			fmt.Fprintf(table, "\t%.*f %s", decimals, value, row.Unit)
			if i > 0 {
				fmt.Fprintf(table, " (%.2fx)", value/row.Values[r.Endpoints[0]])
			}
		}
		fmt.Fprintln(table)
	}
	return table.Flush()
}
