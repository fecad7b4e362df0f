package operator

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
)

// jarRoute refuses the names that would make it another route. The node judges the rest.
func jarRoute(tenant, name string) (string, error) {
	if strings.Trim(name, "./") == "" {
		return "", fmt.Errorf("%q is not a jar's name; browserpool jar list shows those that there are", name)
	}
	return "/jars/" + url.PathEscape(name) + tenantQuery(tenant), nil
}

func (c *Client) callJar(method, tenant, name string) ([]byte, error) {
	route, err := jarRoute(tenant, name)
	if err != nil {
		return nil, err
	}
	return c.Call(method, route)
}

// Jars prints a tenant's cookie jars.
func (c *Client) Jars(tenant string, asJSON bool) error {
	return list(c, "jars", tenant, asJSON, writeJars)
}

// ExportJar saves a jar by [SaveSecret].
func (c *Client) ExportJar(tenant, name, file string) error {
	answer, err := c.callJar(http.MethodGet, tenant, name)
	if err != nil {
		return err
	}
	var state bytes.Buffer
	if err := json.Indent(&state, answer, "", "  "); err != nil {
		return fmt.Errorf("read the jar: %w", err)
	}
	return SaveSecret(file, &state)
}

// ImportJar adds the cookies of a file, or of standard input for "-".
func (c *Client) ImportJar(tenant, name, path string, replace bool) error {
	route, err := jarRoute(tenant, name)
	if err != nil {
		return err
	}
	file := io.Reader(os.Stdin)
	if path != "-" {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		file = bytes.NewReader(content)
	}
	method := http.MethodPost
	if replace {
		method = http.MethodPut
	}
	response, err := c.Do(context.Background(), method, route, "application/json", file)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var answer struct {
		Cookies, Imported, LeftOut int
		Warnings                   []string
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return fmt.Errorf("read the node's answer: %w", err)
	}
	for _, warning := range answer.Warnings {
		fmt.Fprintln(os.Stderr, "warning:", warning)
	}
	outcome := fmt.Sprintf("imported %d into %s, which now has %d", answer.Imported, name, answer.Cookies)
	if answer.LeftOut > 0 {
		outcome += fmt.Sprintf("; left out %d", answer.LeftOut)
	}
	fmt.Println(outcome)
	return nil
}

// DeleteJars deletes those that it can.
func (c *Client) DeleteJars(tenant string, names []string) error {
	return Each(names, "deleted", func(name string) ([]byte, error) { return c.callJar(http.MethodDelete, tenant, name) })
}
