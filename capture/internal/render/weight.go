package render

import (
	"errors"
	"strconv"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

const (
	// maxWeight bounds the bytes that converting to Markdown builds. A short page can ask for any
	// number of them: each line repeats the marks of all that it is in, and a cell may span millions.
	maxWeight = 8 * maxConverted
	// cellWeight is what one place in a table's grid takes.
	cellWeight = 32
	// maxColumnSpan is HTML's own limit.
	maxColumnSpan = 1000
)

var errTooHeavy = errors.New("its tables or its nesting would make too much Markdown")

// fitForMarkdown cuts spans down to what a browser shows, and fails if the page is still too heavy.
func fitForMarkdown(root *html.Node) error {
	if bytes, _ := weigh(root); bytes > maxWeight {
		return errTooHeavy
	}
	return nil
}

// weigh errs on the high side. The parser has bounded its recursion.
func weigh(n *html.Node) (bytes, lines int64) {
	if n.Type == html.TextNode {
		return int64(len(n.Data)), int64(strings.Count(n.Data, "\n"))
	}
	for child := range n.ChildNodes() {
		b, l := weigh(child)
		if bytes, lines = bytes+b, lines+l; bytes > maxWeight {
			return bytes, 0
		}
	}
	switch n.Data {
	case "blockquote", "a", "b", "strong", "i", "em", "s", "del", "strike":
		bytes += 4 * lines
	case "ul", "ol":
		bytes += int64(8+min(len(*attribute(n, "start")), 20)) * lines
	case "table":
		bytes += weighTable(n)
	case "tr", "td", "th":
		if n.Namespace != "" { // in SVG these can nest, and the converter would take each for a part of the table
			n.Data, n.DataAtom = "span", 0
		} else if n.Data == "th" { // it would move the first row that has one to the top
			n.Data, n.DataAtom = "td", atom.Td
		}
	}
	return bytes, lines + 2
}

func weighTable(table *html.Node) int64 {
	var rows []*html.Node
	for n := range table.Descendants() {
		if n.Type != html.ElementNode {
			continue
		}
		if n.Data == "table" {
			return 0 // the converter makes no grid of a table that has another in it
		}
		if n.Data == "tr" {
			rows = append(rows, n)
		}
	}
	weight, columns := weighGrid(rows, maxColumnSpan)
	if weight > maxWeight {
		// Pages write colspan=999 for "all the way", and a browser gives no room to columns in which no cell starts.
		weight, _ = weighGrid(rows, int(min(columns, maxColumnSpan)))
	}
	return weight
}

// weighGrid cuts cells down to mostAcross columns. No cell starts beyond the number of columns that it returns.
func weighGrid(rows []*html.Node, mostAcross int) (weight, columns int64) {
	ending := make([]int64, len(rows)+1) // the columns whose spans stop short of each row
	var width, widest, spanned int64
	for y, row := range rows {
		width -= ending[y]
		for cell := range row.Descendants() {
			if cell.Type == html.ElementNode && (cell.Data == "td" || cell.Data == "th") {
				across, down := clampSpan(cell, "colspan", mostAcross), clampSpan(cell, "rowspan", len(rows)-y)
				columns = max(columns, width+1)
				width += int64(across)
				ending[y+down] += int64(across)
				spanned += int64(across)*int64(down) - 1
			}
		}
		widest = max(widest, width)
	}
	if widest > maxWeight || spanned > maxWeight {
		return maxWeight + 1, columns
	}
	// Each spanned place is inserted by moving the rest of its row.
	return int64(len(rows))*widest*cellWeight + spanned*widest/cellWeight, columns
}

func clampSpan(cell *html.Node, name string, most int) int {
	value := attribute(cell, name)
	span, err := strconv.Atoi(*value)
	if err != nil || span < 1 {
		return 1
	}
	*value = strconv.Itoa(min(span, most))
	return min(span, most)
}

// attribute points to an attribute's value, or to an empty one if n has none.
func attribute(n *html.Node, name string) *string {
	for i := range n.Attr {
		if n.Attr[i].Key == name {
			return &n.Attr[i].Val
		}
	}
	return new(string)
}
