// Package profiles is the body of the commands that act on one of a running node's profiles. They print what came of them.
package profiles

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"

	"golang.org/x/term"

	"github.com/browserpool/browserpool/cmd/internal/operator"
	"github.com/browserpool/browserpool/internal/profile"
)

// A Profile is one that a command names. Each method checks the name.
type Profile struct {
	Node         *operator.Client
	Tenant, Name string
}

// ask makes a request about the profile. The caller must close the answer's body.
func (p Profile) ask(ctx context.Context, method, part string, query url.Values, body io.Reader) (*http.Response, error) {
	name, err := profile.ParseName(p.Name)
	if err != nil {
		return nil, fmt.Errorf("a profile's name must be %w", err)
	}
	if p.Tenant != "" {
		query.Set("tenant", p.Tenant)
	}
	return p.Node.Do(ctx, method, "/profiles/"+name+part+"?"+query.Encode(), "", body)
}

// Export saves the profile's archive by [operator.SaveSecret].
func (p Profile) Export(ctx context.Context, file string) error {
	if file == "-" && term.IsTerminal(int(os.Stdout.Fd())) {
		return errors.New("a terminal cannot show an archive; name a file after the profile")
	}
	response, err := p.ask(ctx, http.MethodGet, "/archive", url.Values{}, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return operator.SaveSecret(file, response.Body)
}

// Import makes the profile from an archive, which for "-" is standard input.
func (p Profile) Import(file string, replace bool) (err error) {
	archive := os.Stdin
	if file != "-" {
		if archive, err = os.Open(file); err != nil {
			return err
		}
		defer archive.Close()
	}
	if info, err := archive.Stat(); err == nil && info.IsDir() {
		return fmt.Errorf("%s is a folder; pack it first, with tar czf profile.tar.gz -C %[1]q Default", file)
	}
	return p.change(http.MethodPut, "/archive", url.Values{"replace": {fmt.Sprint(replace)}}, archive, "imported")
}

// Delete with force gives up a profile whose node is down.
func (p Profile) Delete(force bool) error {
	return p.change(http.MethodDelete, "", url.Values{"force": {fmt.Sprint(force)}}, nil, "deleted")
}

func (p Profile) change(method, part string, query url.Values, body io.Reader, outcome string) error {
	response, err := p.ask(context.Background(), method, part, query, body)
	if err != nil {
		return err
	}
	fmt.Println(outcome, p.Name)
	return response.Body.Close()
}
