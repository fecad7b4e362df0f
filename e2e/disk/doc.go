// Package disk tests a node whose disk fills up. On Linux it runs in a mount namespace of its own, where each test has a small tmpfs.
package disk
