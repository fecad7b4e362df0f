// Package redisurl makes a Redis client from one URL, which may name a single
// server, Sentinel or Cluster. No error of its holds a password.
package redisurl

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const shape = "write it as redis://:PASSWORD@HOST:6379, with the password percent-encoded"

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
	client, err := open(u, query)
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

func open(u *url.URL, query url.Values) (redis.UniversalClient, error) {
	cluster := query.Has("addr")
	if query.Has("cluster") {
		var err error
		if cluster, err = strconv.ParseBool(query.Get("cluster")); err != nil {
			return nil, errors.New("cluster must be true or false")
		}
		query.Del("cluster")
		u.RawQuery = query.Encode()
	}
	noNotifications := &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	switch {
	case query.Has("master_name"):
		options, err := redis.ParseFailoverURL(u.String())
		if err != nil {
			return nil, err
		}
		options.ContextTimeoutEnabled = true
		return redis.NewFailoverClient(options), nil
	case cluster:
		options, err := redis.ParseClusterURL(u.String())
		if err != nil {
			return nil, err
		}
		options.ContextTimeoutEnabled, options.MaintNotificationsConfig = true, noNotifications
		return redis.NewClusterClient(options), nil
	default:
		options, err := redis.ParseURL(u.String())
		if err != nil {
			return nil, err
		}
		options.ContextTimeoutEnabled, options.MaintNotificationsConfig = true, noNotifications
		return redis.NewClient(options), nil
	}
}
