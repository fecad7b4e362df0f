package proxy

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/browserpool/browserpool/limiter"
)

// A node that is stuck would otherwise hold up every tenant's list.
func TestListingProfilesAsksNoNodeThatHasNoneOfThem(t *testing.T) {
	store := startStore(t)
	gateway := startFleetNode(t, Config{Redis: store}, "gateway", 0, store)
	bystander := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("it was asked for %s", r.URL.Path)
	}))
	defer bystander.Close()
	lim, err := limiter.New(limiter.Config{Node: "bystander", Address: bystander.URL, Capacity: 1, MaxQueue: 1, Lease: patience}, store, nil, nil)
	gateway.must(err)
	lim.SetHome("folder")
	gateway.must(lim.Join(t.Context()))
	gateway.await("/status", `"name":"bystander"`)

	gateway.expect(http.StatusOK, http.MethodGet, "/profiles")
}
