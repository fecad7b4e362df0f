package profiles

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/pool"
)

// A Login says how a person is to log in.
type Login struct {
	Page   string      // to begin on, if any
	Window pool.Window // but for its URL
	// Link asks for a link even though there is a display, and so do any Options, which are its session's.
	Link    bool
	Options url.Values
	Timeout time.Duration // of a link
}

// Login returns when the person has closed the window or handed back.
func (p Profile) Login(ctx context.Context, how Login) error {
	if how.Page != "" && !strings.Contains(how.Page, "://") {
		how.Page = "https://" + how.Page
	}
	how.Window.URL = cmp.Or(how.Page, "about:blank")
	if err := cdp.CheckURL(how.Window.URL, false); err != nil {
		return err
	}
	if how.Link || len(how.Options) > 0 || !hasDisplay() {
		return p.byLink(ctx, how)
	}
	err := how.Window.Check()
	if err == nil {
		err = p.whileReserved(ctx, func(dir string) error {
			fmt.Fprintln(os.Stderr, "Log in, then close the window.")
			return how.Window.Show(ctx, dir)
		})
		if !errors.Is(err, errOutOfReach) {
			return p.report(err)
		}
	}
	fmt.Fprintf(os.Stderr, "There will be no window: %v.\n", err)
	return p.byLink(ctx, how)
}

func hasDisplay() bool {
	if runtime.GOOS == "darwin" {
		return os.Getenv("SSH_CONNECTION") == ""
	}
	return os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != ""
}

func (p Profile) byLink(ctx context.Context, how Login) error {
	query := url.Values{}
	maps.Copy(query, how.Options)
	query.Set("url", how.Page)
	query.Set("timeout", how.Timeout.String())
	answer, news, err := p.openNews(ctx, ctx, "/login", query)
	if err != nil {
		return err
	}
	defer answer.Close()
	fmt.Fprintf(os.Stderr, "Open this link before %s, log in, and hand back. Whoever has it has the profile's logins.\n", news.ExpiresAt.Local().Format(time.TimeOnly))
	fmt.Println(news.URL)
	_, err = answer.next(ctx)
	return p.report(err)
}

func (p Profile) report(err error) error {
	if err == nil {
		fmt.Println("saved", p.Name)
	}
	return err
}
