package jar

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"
	"unicode/utf8"
)

const numberLike = `[-+]?[0-9][-+0-9.,:/eETZ]*`

// The fields of a line are its domain, whether that has subdomains, its path, whether it is secure, its expiry, name and value.
var (
	tabbedLine = regexp.MustCompile(`^([^\t]*)\t((?i:true|false))\t([^\t]*)\t((?i:true|false))\t([^\t]*)\t([^\t]*)(?:\t(.*))?$`)
	// spacedLine is one whose tabs an editor or a terminal has replaced. An empty expiry leaves a wider gap.
	spacedLine = regexp.MustCompile(`^(\S+)\s+((?i:true|false))\s+(/.*?)\s+((?i:true|false))(?:\s+(` + numberLike + `)\s+|\s{2,})(\S+)(?:\s+(.*))?$`)
	// notExpiryless matches the name and value of a spaced line whose expiry has been taken for its name.
	notExpiryless = regexp.MustCompile(`^` + numberLike + ` |^\S+ .*\S(\t|\s\s)`)

	bracketedHost = regexp.MustCompile(`^\[[0-9a-fA-F:.]+\]\S*[ \t]+(?i:true|false)`)
	lineEnds      = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

const (
	withoutPort   reason = "without the port in its domain, since Chrome sends a cookie to every port"
	asLocalhost   reason = "for localhost, which Python writes as localhost.local"
	asFlagSays    reason = "for its host alone, as its second field says, although its domain begins with a dot"
	netscapeShape        = "a line of that has a domain, TRUE or FALSE, a path, TRUE or FALSE, an expiry, a name and a value, with tabs between"
)

// readNetscape reads a cookies.txt, as curl, wget, Python and browser extensions write it.
func (im *importer) readNetscape(file string) error {
	number, recognised := 0, false
	for line := range strings.SplitSeq(lineEnds.Replace(file), "\n") {
		number++
		line, httpOnly := strings.CutPrefix(strings.TrimLeft(line, " \t\ufeff"), "#HttpOnly_") // joined files have a mark each
		if strings.TrimSpace(line) == "" || line[0] == '#' {
			recognised = recognised || strings.Contains(strings.ToLower(line), "cookie file")
			continue
		}
		fields := splitLine(line)
		if fields == nil {
			return fmt.Errorf("the file is not valid JSON, and line %d does not belong in a cookies.txt; %s", number, netscapeShape)
		}
		e := entry{place: fmt.Sprint("line ", number), garbled: !utf8.ValidString(line)}
		e.Path, e.Secure, e.HTTPOnly, e.Name, e.Value = fields[2], strings.EqualFold(fields[3], "true"), httpOnly, fields[5], fields[6]
		e.readNetscapeDomain(strings.TrimSpace(fields[0]), strings.EqualFold(fields[1], "true"))
		if err := e.readExpiry(fields[4]); err != nil {
			return fmt.Errorf("the expiry in line %d %w", number, err) // with a field missing, it and the name are something else
		}
		im.add(e)
		recognised = true
	}
	if !recognised {
		return errors.New("the file is not valid JSON, and has only comments for a cookies.txt; " + netscapeShape)
	}
	return nil
}

// splitLine returns the seven fields, or nil.
func splitLine(line string) []string {
	if match := tabbedLine.FindStringSubmatch(line); match != nil {
		return match[1:]
	}
	match := spacedLine.FindStringSubmatch(strings.TrimRight(line, " \t"))
	if match == nil || match[5] == "" && notExpiryless.MatchString(match[6]+" "+match[7]) {
		return nil
	}
	return match[1:]
}

func (e *entry) readNetscapeDomain(domain string, subdomains bool) {
	host, dotted := strings.CutPrefix(domain, ".")
	if bare, port, err := net.SplitHostPort(host); err == nil && strings.Trim(port, "0123456789") == "" { // as wget writes it
		host, e.changes = bare, append(e.changes, withoutPort)
	}
	if host == "localhost.local" {
		host, e.changes = "localhost", append(e.changes, asLocalhost)
	}
	if dotted && !subdomains {
		e.changes = append(e.changes, asFlagSays)
	}
	e.host, e.subdomains = host, subdomains
}
