// Package redisurl makes a Redis client from one URL, which may name a single
// server, Sentinel or Cluster. No error of its holds a password.
package redisurl

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const shape = "write it as redis://:PASSWORD@HOST:6379, with the password percent-encoded"

// A primary whose machine dies refuses nothing: it falls silent. A node must give up on it and find the next
// well within a lease. By its own defaults, go-redis would keep a Cluster's slot map for a minute.
const slotMapAge = time.Second

var failoverDefaults = map[string]string{"dial_timeout": "2s", "read_timeout": "2s", "dialer_retries": "1"}

// Open returns a client, without connecting. A URL with master_name is of
// Sentinel; one with cluster=true or a further addr is of Cluster.
func Open(rawURL string) (redis.UniversalClient, error) {
	// url.Parse quotes its input in errors. A password with a bare / ? or #
	// does parse, into parts that later errors would quote.
	u, err := url.Parse(strings.TrimSpace(rawURL))
	if err != nil || u.Fragment != "" || (u.Scheme != "unix" && strings.Contains(u.Path+u.RawQuery, "@")) {
		return nil, errors.New("the URL is malformed; " + shape)
	}
	if u.Opaque != "" || (u.Scheme != "redis" && u.Scheme != "rediss" && u.Scheme != "unix") {
		return nil, errors.New("the URL does not begin with redis://, rediss:// or unix://; " + shape)
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, errors.New("the URL's query is malformed; percent-encode its values")
	}
	trust, err := takeTrust(u.Scheme, query)
	if err != nil {
		return nil, err
	}
	client, err := open(u, query, trust)
	switch {
	case err == nil:
		return client, nil
	case query.Has("password"):
		// The tail of a password with a bare & would be quoted as an unknown option.
		return nil, errors.New("the URL has a part that is not valid; check its options, and percent-encode the password")
	default:
		return nil, fmt.Errorf("%s; correct that part of the URL", strings.TrimPrefix(err.Error(), "redis: "))
	}
}

func open(u *url.URL, query url.Values, trust trust) (redis.UniversalClient, error) {
	cluster := query.Has("addr")
	if query.Has("cluster") {
		var err error
		if cluster, err = strconv.ParseBool(query.Get("cluster")); err != nil {
			return nil, errors.New("cluster must be true or false")
		}
		query.Del("cluster")
	}
	if cluster || query.Has("master_name") {
		for name, value := range failoverDefaults {
			if !query.Has(name) {
				query.Set(name, value)
			}
		}
	}
	u.RawQuery = query.Encode()
	noNotifications := &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	switch {
	case query.Has("master_name"):
		options, err := redis.ParseFailoverURL(u.String())
		if err != nil {
			return nil, err
		}
		options.ContextTimeoutEnabled = true
		trust.apply(options.TLSConfig)
		return redis.NewFailoverClient(options), nil
	case cluster:
		options, err := redis.ParseClusterURL(u.String())
		if err != nil {
			return nil, err
		}
		options.ContextTimeoutEnabled, options.MaintNotificationsConfig = true, noNotifications
		options.ClusterStateReloadInterval = slotMapAge
		trust.apply(options.TLSConfig)
		return redis.NewClusterClient(options), nil
	default:
		options, err := redis.ParseURL(u.String())
		if err != nil {
			return nil, err
		}
		options.ContextTimeoutEnabled, options.MaintNotificationsConfig = true, noNotifications
		trust.apply(options.TLSConfig)
		return redis.NewClient(options), nil
	}
}
