// Command chromedp-legacy is the visitor (see harness.Client) for chromedp's NewRemoteAllocator API.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"net/http"
	"os"

	"github.com/chromedp/chromedp"
)

func main() {
	if err := visit(os.Args[1], os.Args[2]); err != nil {
		log.Fatal("client error: ", err)
	}
}

func visit(endpoint, site string) error {
	ctx, disconnect := chromedp.NewRemoteAllocator(context.Background(), endpoint)
	defer disconnect()
	tab, closeTab := chromedp.NewContext(ctx)
	defer closeTab()

	var greeting string
	var picture []byte
	err := chromedp.Run(tab,
		chromedp.Navigate(site),
		chromedp.SendKeys("#name", "pool", chromedp.ByQuery),
		chromedp.Click("#greet", chromedp.ByQuery),
		chromedp.Text("#greeting", &greeting, chromedp.ByQuery),
		chromedp.CaptureScreenshot(&picture),
	)
	if err != nil {
		return err
	}
	fmt.Println(greeting, http.DetectContentType(picture))

	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		var title string
		if err := chromedp.Run(tab, chromedp.Title(&title)); err != nil {
			return err
		}
		fmt.Println(title)
	}
	return nil
}
