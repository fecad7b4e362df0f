// Package rediserr says what an operator can do about a failed call to Redis.
package rediserr

import (
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"
)

// Full is the cause and the cure of an error for which [redis.IsOOMError] holds.
const Full = "Redis has reached its maxmemory, and takes no new jobs, results, watches, cookies or profiles; raise maxmemory, or delete jobs, watches or jars"

// IsWrongType reports whether something else has overwritten a key, which no wait cures.
func IsWrongType(err error) bool { return redis.HasErrorPrefix(err, "WRONGTYPE") }

// ExplainAt is [Explain] for a call in which only this key can have been of the wrong type. It returns nil for nil.
func ExplainAt(key string, err error) error {
	switch {
	case err == nil:
		return nil
	case IsWrongType(err):
		return fmt.Errorf("cannot use Redis (%w); something else has overwritten a key, so remove %s and no other", err, key)
	}
	return Explain(err)
}

// Explain wraps err with its likely cure.
func Explain(err error) error {
	cure := "check that it is running and that --redis is right"
	switch {
	case redis.IsOOMError(err):
		cure = Full
	case errors.As(err, new(x509.UnknownAuthorityError)):
		cure = "name its authority's certificate with tls_ca_file in --redis"
	case errors.As(err, new(x509.HostnameError)):
		cure = "give a name that its certificate has with tls_server_name in --redis"
	}
	return fmt.Errorf("cannot use Redis (%w); %s", err, cure)
}
