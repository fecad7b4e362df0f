// Command chromedp is the visitor (see harness.Client) for the current chromedp.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"net/http"
	"os"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/remote"
)

func main() {
	if err := visit(os.Args[1], os.Args[2]); err != nil {
		log.Fatal("client error: ", err)
	}
}

func visit(endpoint, site string) error {
	ctx, disconnect := remote.NewAllocator(context.Background(), endpoint)
	defer disconnect()
	tab, closeTab := chromedp.NewContext(ctx)
	defer closeTab()

	err := chromedp.Do(tab, chromedp.Navigate(site), chromedp.SendKeys("#name", "pool"), chromedp.Click("#greet"))
	if err != nil {
		return err
	}
	greeting, err := chromedp.Run(tab, chromedp.Text("#greeting"))
	if err != nil {
		return err
	}
	picture, err := chromedp.Run(tab, chromedp.CaptureScreenshot())
	if err != nil {
		return err
	}
	fmt.Println(greeting, http.DetectContentType(picture))

	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		title, err := chromedp.Run(tab, chromedp.Title())
		if err != nil {
			return err
		}
		fmt.Println(title)
	}
	return nil
}
