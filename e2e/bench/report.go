package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"text/tabwriter"
)

const reportVersion = 1

// A report extends the JSON of "browserpool bench".
type report struct {
	Version   int       `json:"version"`
	Chrome    string    `json:"chrome"`
	CPU       string    `json:"cpu"`
	Cores     int       `json:"cores"`
	NodeFlags []string  `json:"nodeFlags,omitempty"`
	Endpoints []string  `json:"endpoints"`
	Rows      []row     `json:"rows"`
	Targets   []verdict `json:"targets"`
}

type row struct {
	Name           string             `json:"name"`
	Title          string             `json:"title"`
	Unit           string             `json:"unit"`
	HigherIsBetter bool               `json:"higherIsBetter"`
	Values         map[string]float64 `json:"values"`           // by side
	Spread         float64            `json:"spread,omitempty"` // half the width of browserpool's 95% confidence interval, if that is known
}

func (r *report) print(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\n%s on %d cores of %s\n\n\t%s\n", r.Chrome, r.Cores, r.CPU, strings.Join(r.Endpoints, "\t"))
	for _, row := range r.Rows {
		fmt.Fprint(table, row.Title)
		for _, name := range r.Endpoints {
			switch value, ok := row.Values[name]; {
			case !ok:
				fmt.Fprint(table, "\t-")
			case row.Spread > 0:
				fmt.Fprintf(table, "\t%.1f ± %.1f %s", value, row.Spread, row.Unit)
			case name == poolSide:
				fmt.Fprintf(table, "\t%s %s", short(value), row.Unit)
			default:
				fmt.Fprintf(table, "\t%s %s (%.2fx)", short(value), row.Unit, value/row.Values[poolSide])
			}
		}
		fmt.Fprintln(table)
	}
	fmt.Fprintln(table)
	for _, v := range r.Targets {
		value, sense := "-", "at most"
		if v.Value != nil {
			value = short(*v.Value)
		}
		if v.AtLeast {
			sense = "at least"
		}
		fmt.Fprintf(table, "%s\t%s\t%s %g\t%s\n", v.Title, value, sense, v.Bound, v.Outcome)
	}
	return table.Flush()
}

// short keeps about three digits, and never uses an exponent.
func short(value float64) string {
	decimals := 0
	for limit := 100.0; math.Abs(value) < limit && decimals < 3; limit /= 10 {
		decimals++
	}
	return fmt.Sprintf("%.*f", decimals, value)
}

func (r *report) save(path string) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(path+".json", append(text, '\n'), 0o644), os.WriteFile(path+".svg", r.chart(), 0o644))
}
