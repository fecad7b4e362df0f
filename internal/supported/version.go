// Package supported says which Chromes a node can work with.
package supported

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// oldest is the first Chrome whose protocol has a cookie's partitionKey as an object. The scripts that
// read a page come next: they use URL.parse (126) and checkVisibility's options (121).
const oldest = 127

// ErrTooOld is wrapped by [Version].
var ErrTooOld = fmt.Errorf("the oldest supported Chrome is %d", oldest)

// Version returns why a Chrome that names itself so, as in HeadlessChrome/127.0.6533.88, is not known to be new enough, or nil.
func Version(product string) error {
	_, number, _ := strings.Cut(product, "/")
	text, _, dotted := strings.Cut(number, ".")
	switch major, err := strconv.Atoi(text); {
	case err != nil || !dotted:
		return errors.New(strconv.Quote(product) + " answers, but names no version; " + ErrTooOld.Error())
	case major < oldest:
		return fmt.Errorf("%s loses partitioned cookies and may fail renders; upgrade it, since %w", product, ErrTooOld)
	}
	return nil
}
