package logs

import (
	"maps"
	"slices"
	"strings"

	"github.com/chromedp/cdproto/har"

	"github.com/browserpool/browserpool/internal/mask"
)

// A request or a response keeps so many headers, with so many bytes in one value and in all.
const maxHeaders, maxHeaderBytes, maxHeadersBytes = 64, 1000, 4 << 10

type headers = []*har.NameValuePair

// harmless are the headers whose values are kept. Any other may be a credential.
var harmless = strings.Fields(`accept accept-encoding accept-language accept-ranges access-control-allow-credentials
	access-control-allow-headers access-control-allow-methods access-control-allow-origin access-control-expose-headers
	access-control-max-age access-control-request-headers access-control-request-method age allow cache-control connection
	content-encoding content-language content-length content-range content-type cross-origin-embedder-policy
	cross-origin-opener-policy cross-origin-resource-policy date expires host if-modified-since keep-alive last-modified
	non-authoritative-reason origin pragma priority range referrer-policy retry-after sec-ch-ua sec-ch-ua-mobile sec-ch-ua-platform
	sec-fetch-dest sec-fetch-mode sec-fetch-site sec-fetch-user sec-purpose sec-websocket-version server strict-transport-security
	timing-allow-origin transfer-encoding upgrade upgrade-insecure-requests user-agent vary via x-cache x-content-type-options
	x-frame-options`)

// maskHeaders keeps every name but those of cookies.
func maskHeaders(raw map[string]string) (masked headers) {
	size := 0
	for _, name := range slices.Sorted(maps.Keys(raw)) {
		value := mask.Hidden
		switch lower := strings.ToLower(name); {
		case lower == "cookie", lower == "set-cookie":
			continue
		case lower == "referer", lower == "location", lower == "content-location":
			value = mask.URL(raw[name])
		case slices.Contains(harmless, lower):
			value = maskText(raw[name], maxHeaderBytes)
		}
		name = mask.Cut(name, maxWordBytes)
		if size += len(name) + len(value); len(masked) == maxHeaders || size > maxHeadersBytes {
			return append(masked, &har.NameValuePair{Name: "…", Comment: "The rest of the headers were dropped."})
		}
		masked = append(masked, &har.NameValuePair{Name: name, Value: value})
	}
	return masked
}
