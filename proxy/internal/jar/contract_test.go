package jar

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/testenv"
)

const testMaxJars = 4

func startRedis(t *testing.T) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: testenv.StartRedis(t).Addr})
	t.Cleanup(func() { client.Close() })
	return client
}

// Each case gets an empty store, and opens it once for each node.
func TestStoresKeepOneContract(t *testing.T) {
	client := startRedis(t)
	for name, test := range map[string]func(*testing.T, func() Store){
		"cookies come back as they went in":  cookiesComeBack,
		"a stale swap is refused":            staleSwapIsRefused,
		"racing nodes lose nothing":          racingNodesLoseNothing,
		"tenants and names are kept apart":   namesAreKeptApart,
		"limits refuse the whole change":     limitsRefuseTheWholeChange,
		"a jar that cannot be read is named": unreadableJarIsNamed,
	} {
		t.Run("redis/"+name, func(t *testing.T) {
			test(t, func() Store { return &redisStore{client, "{" + name + "}:jars:", testMaxJars, maxRedisBytes} })
		})
		t.Run("folder/"+name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "jars")
			test(t, func() Store { return &folderStore{dir, testMaxJars} })
		})
	}
}

func put(t *testing.T, store Store, id ID, list ...cdp.Cookie) {
	t.Helper()
	if _, err := newJars(store).Put(t.Context(), id, list, false); err != nil {
		t.Error(err)
	}
}

func cookiesComeBack(t *testing.T, open func() Store) {
	full := cdp.Cookie{
		Name: "id", Value: `"é<\>`, Domain: ".example.com", Path: "/a", Expires: 4102444800.123456, HTTPOnly: true, Secure: true,
		SameSite: "None", Priority: "High", SourceScheme: "Secure", SourcePort: 8443,
		Partition: cdp.CookiePartition{TopLevelSite: "https://top.example", CrossSiteAncestor: true},
	}
	put(t, open(), shop, full)
	put(t, open(), shop, cookie("b", "2"))
	if got := stored(t, open()); !slices.Equal(got, []cdp.Cookie{full, cookie("b", "2")}) {
		t.Errorf("got %v", got)
	}
	js := newJars(open())
	if _, err := js.Put(t.Context(), shop, []cdp.Cookie{cookie("c", "3")}, true); err != nil {
		t.Fatal(err)
	}
	expect(t, want{"c": "3"}, open())
	before, _ := open().load(t.Context(), shop, "")
	if err := js.Delete(t.Context(), shop); err != nil {
		t.Fatal(err)
	}
	if after, _ := open().load(t.Context(), shop, ""); after.origin == "" || after.origin != before.origin {
		t.Errorf("a deletion changed the origin from %q to %q", before.origin, after.origin)
	}
	_, err := js.Cookies(t.Context(), shop)
	if again := js.Delete(t.Context(), shop); !errors.Is(err, ErrNotFound) || !errors.Is(again, ErrNotFound) {
		t.Errorf("after the deletion: %v, %v", err, again)
	}
}

func staleSwapIsRefused(t *testing.T, open func() Store) {
	first, err := open().swap(t.Context(), shop, "", []byte("1"))
	if err != nil {
		t.Fatal(err)
	}
	for _, document := range [][]byte{[]byte("2"), nil} {
		if _, err := open().swap(t.Context(), shop, "", document); !errors.Is(err, errOutdated) {
			t.Errorf("swapping in %q: %v", document, err)
		}
	}
	for known, document := range map[string]string{"": "1", first.stamp: ""} {
		if r, err := open().load(t.Context(), shop, known); err != nil || r.stamp != first.stamp || string(r.document) != document {
			t.Errorf("knowing %q: %+v, %v", known, r, err)
		}
	}
}

func racingNodesLoseNothing(t *testing.T, open func() Store) {
	var racing sync.WaitGroup
	all := want{}
	for node := range 6 {
		s := join(t, open())
		for i := range 5 {
			all[fmt.Sprint(node, "-", i)] = "x"
		}
		racing.Go(func() {
			for i := range 5 {
				s.set(cookie(fmt.Sprint(node, "-", i), "x"))
				if err := s.sync(); err != nil {
					t.Error(err)
				}
			}
		})
	}
	racing.Wait()
	expect(t, all, open(), join(t, open()))
}

func namesAreKeptApart(t *testing.T, open func() Store) {
	names := []string{"Shop", "origin", "shop", strings.Repeat("x", 128)}
	for _, tenant := range []string{"a", "A", "a:shop", "../é"} {
		for _, name := range names {
			put(t, open(), ID{tenant, name}, cookie(tenant+name, "x"))
		}
		list, err := newJars(open()).List(t.Context(), tenant)
		if err != nil || !slices.EqualFunc(list, names, func(s Summary, name string) bool { return s.Name == name && s.Cookies == 1 }) {
			t.Errorf("%s has %v, %v", tenant, list, err)
		}
	}
}

func limitsRefuseTheWholeChange(t *testing.T, open func() Store) {
	js := newJars(open())
	put(t, open(), shop, cookie("id", "1"))
	for count, size := range map[int]int{maxCookies + 1: 1, maxCookieBytes / 4000: 4000} {
		var many []cdp.Cookie
		for i := range count {
			many = append(many, cookie(strconv.Itoa(i), strings.Repeat("x", size)))
		}
		if _, err := js.Put(t.Context(), shop, many, true); !errors.Is(err, ErrFull) {
			t.Errorf("%d cookies of %d bytes: %v", count, size, err)
		}
	}
	expect(t, want{"id": "1"}, open())
	for i := range testMaxJars - 1 {
		put(t, open(), ID{shop.Tenant, strconv.Itoa(i)})
	}
	if _, err := js.Put(t.Context(), ID{shop.Tenant, "more"}, nil, false); !errors.Is(err, ErrFull) {
		t.Errorf("one jar too many: %v", err)
	}
	put(t, open(), shop, cookie("id", "2"))
}

func unreadableJarIsNamed(t *testing.T, open func() Store) {
	for document, problem := range map[string]string{`{"version":2,"cookies":{}}`: "upgrade this node", `{"version":1,"coo`: "damaged"} {
		if _, err := open().swap(t.Context(), shop, "", []byte(document)); err != nil {
			t.Fatal(err)
		}
		js := newJars(open())
		if err := newSession(t, js, cookie("id", "1")).sync(); err == nil || !strings.Contains(err.Error(), problem) {
			t.Errorf("joining %s: %v", document, err)
		}
		if list, err := js.List(t.Context(), shop.Tenant); err != nil || len(list) != 1 || !strings.Contains(list[0].Problem, problem) {
			t.Errorf("listed as %v, %v", list, err)
		}
		if err := js.Delete(t.Context(), shop); err != nil {
			t.Error(err)
		}
	}
}

func TestRedisTellsOtherNodesOfAChange(t *testing.T) {
	client := startRedis(t)
	s := join(t, InRedis(client, "fleet"))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for {
		put(t, InRedis(client, "fleet"), shop, cookie("id", "1")) // until the subscription has begun
		select {
		case <-s.member.changed:
			return
		case <-ctx.Done():
			t.Fatal("no notification came")
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func TestATenantCannotFillRedis(t *testing.T) {
	store := &redisStore{startRedis(t), "{fleet}:jars:", maxJars, 10}
	stamps := map[ID]string{}
	for i, step := range []struct {
		id   ID
		size int
		fits bool
	}{{shop, 6, true}, {ID{"acme", "b"}, 5, false}, {ID{"other", "b"}, 5, true}, {shop, 10, true}, {shop, 11, false}, {shop, 5, true}, {ID{"acme", "b"}, 5, true}} {
		r, err := store.swap(t.Context(), step.id, stamps[step.id], make([]byte, step.size))
		if step.fits && err != nil || !step.fits && !errors.Is(err, ErrFull) {
			t.Fatalf("step %d: %v", i, err)
		}
		if err == nil {
			stamps[step.id] = r.stamp
		}
	}
}

func TestOnlyTheOwnerCanReadAFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "jars")
	put(t, InFolder(dir), shop, cookie("id", "1"))
	err := filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %s", path, info.Mode())
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}
