package render

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"maps"
	"mime"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/chromedp/cdproto/fetch"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/html/charset"

	"github.com/browserpool/browserpool/internal/fault"
)

// An Answer is what an Interceptor sends.
type Answer struct {
	Status      int64             `json:"status,omitzero" minimum:"200" maximum:"599" default:"200"`
	ContentType string            `json:"contentType,omitzero"`
	Headers     map[string]string `json:"headers,omitzero" maxProperties:"100"`
	Body        string            `json:"body,omitzero" doc:"Text, or base64."`
	Encoding    string            `json:"bodyEncoding,omitzero" enum:"text,base64" doc:"Which the body is. By default it is base64 if that decodes to something of the content type."`
}

// command returns the answer as Chrome takes it. field names it in an error.
func (a Answer) command(field string) (*fetch.FulfillRequestParams, error) {
	if err := cmp.Or(checkHeaders(field, a.Headers), checkHeaders(field, map[string]string{"Content-Type": a.ContentType})); err != nil {
		return nil, err
	}
	body := []byte(a.Body)
	decoded, wrong := base64.StdEncoding.DecodeString(a.Body)
	switch {
	case a.Encoding == "base64" && wrong != nil:
		return nil, fault.BadRequest.Errorf(`field "%s.response.body" is not base64 (%v); correct it, or set bodyEncoding to text`, field, wrong)
	case a.Encoding == "base64", a.Encoding == "" && wrong == nil && a.means(decoded):
		body = decoded
	}
	headers := map[string]string{}
	maps.Copy(headers, a.Headers)
	if a.ContentType != "" {
		maps.DeleteFunc(headers, isContentType)
		headers["Content-Type"] = a.ContentType
	}
	return fulfilment(cmp.Or(a.Status, http.StatusOK), headers, body), nil
}

func isContentType(name, _ string) bool { return strings.EqualFold(name, "Content-Type") }

func fulfilment(status int64, headers map[string]string, body []byte) *fetch.FulfillRequestParams {
	answer := &fetch.FulfillRequestParams{ResponseCode: status, ResponsePhrase: cmp.Or(http.StatusText(int(status)), "Unknown"), Body: body}
	for name, value := range headers {
		answer.ResponseHeaders = append(answer.ResponseHeaders, &fetch.HeaderEntry{Name: name, Value: value})
	}
	return answer
}

var (
	textType = regexp.MustCompile(`^text/|json|xml|script|urlencoded|yaml`)
	// mediaType matches the types of which no plain text is an instance.
	mediaType = regexp.MustCompile(`^(image|font|audio|video)/`)
	// unlikeWords matches base64 that nobody would write as text.
	unlikeWords = regexp.MustCompile(`[+/=]|\w{40}`)
	// word matches what people write that is valid as base64 too: a word, a number or a hash.
	word = regexp.MustCompile(`^(.{4}|[A-Z]?[a-z]*|[A-Z]*|[[:xdigit:]]*)$`)
)

// means reports whether a body that is valid as base64 was meant as that. So are "test", "true" and any hash.
func (a Answer) means(decoded []byte) bool {
	media := a.ContentType
	for name, value := range a.Headers {
		if isContentType(name, value) {
			media = cmp.Or(media, value)
		}
	}
	media = strings.ToLower(media)
	sniffed := http.DetectContentType(decoded)
	recognized := sniffed != "application/octet-stream" && !strings.HasPrefix(sniffed, "text/plain")
	encoded := strings.Contains(a.Body, "=") || !word.MatchString(strings.TrimSpace(a.Body))
	plausible := recognized || readable(decoded) || a.readableIn(media, decoded)
	switch {
	case strings.HasPrefix(media, "application/octet-stream"):
		return encoded
	case media != "" && !textType.MatchString(media):
		return mediaType.MatchString(media) || encoded && (plausible || unlikeWords.MatchString(a.Body))
	case strings.Contains(media, "json") && jsontext.Value(a.Body).IsValid():
		return false
	case strings.Contains(media, "json") && jsontext.Value(decoded).IsValid():
		return true
	default:
		return encoded && plausible
	}
}

func readable(text []byte) bool {
	return utf8.Valid(text) && !bytes.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) && !unicode.IsSpace(r) && r != '\ufeff' })
}

// readableIn reports whether decoded is text in another charset than UTF-8 that media declares.
// Nearly any bytes are, so it takes a second sign.
func (a Answer) readableIn(media string, decoded []byte) bool {
	_, parameters, _ := mime.ParseMediaType(media)
	encoding, name := charset.Lookup(parameters["charset"])
	if encoding == nil || name == "utf-8" {
		return false
	}
	text, err := encoding.NewDecoder().Bytes(decoded)
	ascii := slices.DeleteFunc(slices.Clone(decoded), func(b byte) bool { return b >= utf8.RuneSelf })
	return err == nil && readable(text) && (len(ascii)*4 >= len(decoded)*3 || unlikeWords.MatchString(a.Body))
}
