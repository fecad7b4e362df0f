package results

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/store/storetest"
	"github.com/browserpool/browserpool/internal/testenv/s3test"
)

// bucketAt hardly pauses between its tries.
func bucketAt(t *testing.T, address string) Place {
	t.Helper()
	place, err := InBucket(address)
	if err != nil {
		t.Fatal(err)
	}
	place.(*bucket).firstPause = 10 * time.Microsecond
	return place
}

func resultsAt(t *testing.T, address string) *Results {
	cfg := storetest.Kinds["file"](t)()
	return New(cfg, InStore(cfg.Store), bucketAt(t, address))
}

func large() []byte {
	content := make([]byte, 100<<10)
	rand.Read(content)
	return content
}

func put(t *testing.T, r *Results, content []byte) Ref {
	t.Helper()
	ref, err := r.Put(t.Context(), "image/png", content)
	if err != nil {
		t.Fatal(err)
	}
	return *ref
}

func reset(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	conn, _, _ := http.NewResponseController(w).Hijack()
	_ = conn.(*net.TCPConn).SetLinger(0)
	conn.Close()
}

// cutShort sends the head of an answer, and half of its body.
func cutShort(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
	whole := httptest.NewRecorder()
	s3.ServeHTTP(whole, r)
	for name, values := range whole.Header() {
		w.Header()[name] = values
	}
	w.WriteHeader(whole.Code)
	_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/2])
}

func TestAnObjectIsAtItsAddressAndItsName(t *testing.T) {
	t.Parallel()
	asked := make(chan *http.Request, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { asked <- r }))
	defer server.Close()
	host := server.Listener.Addr().String()
	// With no path or a short one, the host names the bucket.
	for given, want := range map[string]string{
		"": "/name", "/": "/name", "/p": "/p/name", "/results": "/results/name", "/Old_Bucket/a.b/": "/Old_Bucket/a.b/name",
		"/gateway//pool/./x/../y?region=auto": "/gateway/pool/y/name",
	} {
		place := bucketAt(t, " http://key:s3cret%2F@"+host+given+"\n")
		for _, request := range []func() error{
			func() error { return place.put(t.Context(), "name", []byte("content")) },
			func() error { _, err := place.open(t.Context(), "name", 0); return err },
			func() error { return place.remove(t.Context(), "name") },
		} {
			if err := request(); err != nil {
				t.Fatal(err)
			}
			r := <-asked
			if signed := r.Header.Get("Authorization"); r.Host != host || r.RequestURI != want || strings.Contains(signed, "-encoding") || strings.Contains(signed, "checksum") {
				t.Errorf("%q: %s %s%s with %s", given, r.Method, r.Host, r.RequestURI, signed)
			}
		}
	}
}

func TestAMalformedAddressIsRefusedWithoutItsSecret(t *testing.T) {
	for _, address := range []string{
		"s3://k:s3cret@bucket", "https://k:s3cret/x@host/b", "https://k:s3cret@host/b?secret=s3cret", "https://s3cret@host/b", "https://:s3cret@host/b",
	} {
		if _, err := InBucket(address); err == nil || strings.Contains(fmt.Sprint(err), "s3cret") {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestABriefOutageCostsNothing(t *testing.T) {
	t.Parallel()
	s3, content := s3test.Start(t), large()
	r := resultsAt(t, s3.Address())
	for name, fault := range map[string]s3test.Fault{
		"SlowDown": s3test.Refuse("", 503, "SlowDown"), "500": s3test.Refuse("", 500, "InternalError"), "429": s3test.Refuse("", 429, "Busy"),
		"RequestTimeout": s3test.Refuse("", 400, "RequestTimeout"), "reset": reset, "cut short": cutShort,
		"OperationAborted": s3test.Refuse("", 409, "OperationAborted"), "BadDigest": s3test.Refuse("", 400, "BadDigest"),
		"IncompleteBody": s3test.Refuse("", 400, "IncompleteBody"), "SHA-256": s3test.Refuse("", 400, "XAmzContentSHA256Mismatch"),
		"KMS throttles": s3test.Refuse("", 400, "KMS.ThrottlingException"), "KMS fails": s3test.Refuse("", 400, "KMS.KMSInternalException"),
		"408": s3test.Refuse("", 408, ""), "520": s3test.Refuse("", 520, ""),
		"cut short, with no ranges": func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
			r.Header.Del("Range")
			cutShort(w, r, s3)
		},
	} {
		s3.Set(s3test.Times(writeTries-1, fault))
		ref := put(t, r, content)
		s3.Set(s3test.Times(otherTries-1, fault))
		if got, err := r.Read(t.Context(), ref); !bytes.Equal(got, content) || err != nil {
			t.Errorf("%s: read %d of %d bytes: %v", name, len(got), len(content), err)
		}
		s3.Set(s3test.Times(otherTries-1, fault))
		if err := r.remove(t.Context(), ref); err != nil || len(s3.Keys()) > 0 {
			t.Errorf("%s: %q is left (%v)", name, s3.Keys(), err)
		}
	}
}

func TestALastingFaultIsNamedAfterABoundedNumberOfTries(t *testing.T) {
	t.Parallel()
	s3 := s3test.Start(t)
	r := resultsAt(t, s3.Address())
	ref := put(t, r, large())
	moved := func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
		w.Header().Set("X-Amz-Bucket-Region", "eu-west-2")
		s3test.Refuse("", 301, "PermanentRedirect")(w, r, s3)
	}
	for i, c := range []struct {
		fault   s3test.Fault
		words   string
		refused bool
	}{
		{s3test.Refuse("", 503, "SlowDown"), "503 SlowDown: it is throttling", false},
		{s3test.Refuse("", 500, "InternalError"), "its server is failing", false},
		{s3test.Refuse("", 520, ""), "its server is failing", false},
		{s3test.Refuse("", 400, "KMS.ThrottlingException"), "it is throttling", false},
		{s3test.Refuse("", 409, "OperationAborted"), "another operation", false},
		{s3test.Refuse("", 400, "BadDigest"), "did not reach it whole", false},
		{s3test.Refuse("", 408, ""), "did not reach it whole", false},
		{s3test.Refuse("", 501, "NotImplemented"), "check --results-bucket", true},
		{s3test.Refuse("", 400, "KMS.DisabledException"), "check --results-bucket", true},
		{reset, "cannot reach the bucket", false},
		{s3test.Refuse("", 403, "AccessDenied"), "lacks the permission s3:", true},
		{s3test.Refuse("", 403, "SignatureDoesNotMatch"), "its login is wrong", true},
		{s3test.Refuse("", 400, "ExpiredToken"), "has expired", true},
		{s3test.Refuse("", 403, "RequestTimeTooSkewed"), "clock", true},
		{s3test.Refuse("", 404, "NoSuchBucket"), "no such bucket", true},
		{moved, "it is in eu-west-2", true},
		{func(w http.ResponseWriter, r *http.Request, _ http.Handler) { http.NotFound(w, r) }, "404 NotFound: check --results-bucket", true},
	} {
		var requests atomic.Int32
		s3.Set(func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
			requests.Add(1)
			_, _ = io.Copy(io.Discard, r.Body)
			c.fault(w, r, s3)
		})
		_, writing := r.Put(t.Context(), "image/png", large())
		_, reading := r.Read(t.Context(), ref)
		for _, err := range []error{writing, reading, r.remove(t.Context(), ref)} {
			said := fmt.Sprint(err)
			if !errors.Is(err, ErrUnavailable) || !strings.Contains(said, c.words) || Refused(err) != c.refused ||
				strings.Contains(said, s3test.Key) || strings.Contains(said, s3test.Secret) || !c.refused && strings.Contains(said, "login") {
				t.Errorf("got %v, want %q", err, c.words)
			}
		}
		if counted := testutil.ToFloat64(r.failures.WithLabelValues(operationWrite)); counted != float64(i+1) ||
			requests.Load() > writeTries+2*otherTries || (requests.Load() < writeTries) != c.refused {
			t.Errorf("%s took %d requests, and the count of failed writes is %v", c.words, requests.Load(), counted)
		}
	}

	s3.Set(cutShort)
	if _, err := r.Read(t.Context(), ref); !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("got %v", err)
	}
	s3.Set(nil)
	for address, words := range map[string]string{
		s3.Address() + "?region=eu-west-1":                        "it is in " + s3test.Region,
		strings.Replace(s3.Address(), "/pool", "/misspelt", 1):    "no such bucket",
		strings.Replace(s3.Address(), "http:", "https:", 1):       "HTTP response to HTTPS client",
		strings.Replace(s3.Address(), s3test.Key, "AKIAOTHER", 1): "its login is wrong",
	} {
		if _, err := resultsAt(t, address).Put(t.Context(), "image/png", large()); !strings.Contains(fmt.Sprint(err), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

func TestAnObjectThatIsLostOrShortIsNeverTakenForWhole(t *testing.T) {
	t.Parallel()
	s3 := s3test.Start(t)
	r := resultsAt(t, s3.Address())
	ref := put(t, r, large())
	ref.Bytes++
	if _, err := r.Read(t.Context(), ref); !errors.Is(err, ErrUnavailable) {
		t.Errorf("short: %v", err)
	}
	s3.Lose()
	if _, err := r.Read(t.Context(), ref); !errors.Is(err, ErrGone) {
		t.Errorf("lost: %v", err)
	}
	s3.Set(s3.NoListing)
	if _, err := r.Read(t.Context(), ref); !Refused(err) || !strings.Contains(err.Error(), "either the object is lost") {
		t.Errorf("lost, with no listing: %v", err)
	}
}

func TestAnObjectThatCannotBeDeletedKeepsNoOther(t *testing.T) {
	t.Parallel()
	s3 := s3test.Start(t)
	r := resultsAt(t, s3.Address())
	locked, free := put(t, r, large()), put(t, r, large())
	s3.Set(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, locked.Name) {
			s3test.Refuse("", 403, "AccessDenied")(w, r, next)
			return
		}
		next.ServeHTTP(w, r)
	})
	storetest.Write(t, r.cfg.Store, func(tx *store.Tx) { Drop(tx, &locked, &free) })
	storetest.Go(t, r.Run)
	storetest.Eventually(t, func() error {
		if keys := s3.Keys(); len(keys) != 1 {
			return fmt.Errorf("the bucket has %q", keys)
		}
		return nil
	})
	s3.Set(nil)
	storetest.WaitCount(t, r.cfg.Store, "", 0)
	if keys := s3.Keys(); len(keys) > 0 {
		t.Errorf("the bucket has %q", keys)
	}
}
