package render

import "testing"

func TestBodyIsDecodedOnlyIfItWasMeantAsBase64(t *testing.T) {
	const hash = "da39a3ee5e6b4b0d3255bfef95601890afd80709"
	for _, test := range []struct {
		answer Answer
		want   string
	}{
		{Answer{Body: "test"}, "test"},
		{Answer{Body: "Zone", ContentType: "text/plain"}, "Zone"},
		{Answer{Body: "dead", ContentType: "application/octet-stream"}, "dead"},
		{Answer{Body: "true", ContentType: "application/json"}, "true"},
		{Answer{Body: "12345678", ContentType: "application/json"}, "12345678"},
		{Answer{Body: "stub", ContentType: "application/csv"}, "stub"},
		{Answer{Body: "name\nJohn\n", ContentType: "application/csv"}, "name\nJohn\n"},
		{Answer{Body: "fake", ContentType: "application/pdf"}, "fake"},
		{Answer{Body: "null", ContentType: "application/graphql"}, "null"},
		{Answer{Body: "mockData", ContentType: "application/x-protobuf"}, "mockData"},
		{Answer{Body: "mockData", ContentType: "text/html; charset=iso-8859-1"}, "mockData"},
		{Answer{Body: "WvxyaWNo", ContentType: "text/html; charset=iso-8859-1"}, "Z\xfcrich"},
		{Answer{Body: "JVBERi0x", ContentType: "application/pdf"}, "%PDF-1"},
		{Answer{Body: "CJYBEA==", ContentType: "application/x-protobuf"}, "\x08\x96\x01\x10"},
		{Answer{Body: "Unauthorized"}, "Unauthorized"},
		{Answer{Body: hash}, hash},
		{Answer{Body: hash, ContentType: "application/octet-stream"}, hash},
		{Answer{Body: "<svg/>", ContentType: "image/svg+xml"}, "<svg/>"},
		{Answer{Body: "aGVsbG8=", Encoding: "text"}, "aGVsbG8="},
		{Answer{Body: "aGVsbG8="}, "hello"},
		{Answer{Body: "Zm9vYmFy", ContentType: "text/plain"}, "foobar"},
		{Answer{Body: "WzFd", ContentType: "application/json"}, "[1]"},
		{Answer{Body: "PHN2Zy8+", ContentType: "image/svg+xml"}, "<svg/>"},
		{Answer{Body: "R0lGODlhAQAB"}, "GIF89a\x01\x00\x01"},
		{Answer{Body: "AAEC", Headers: map[string]string{"content-type": "Font/WOFF2"}}, "\x00\x01\x02"},
		{Answer{Body: "AAECAw==", ContentType: "application/octet-stream"}, "\x00\x01\x02\x03"},
		{Answer{Body: "Zm9v", Encoding: "base64"}, "foo"},
	} {
		if got, err := test.answer.command(""); err != nil || string(got.Body) != test.want {
			t.Errorf("%+v gave %q and %v, want %q", test.answer, got.Body, err, test.want)
		}
	}
}
