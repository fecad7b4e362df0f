// Command chromedp prints a page's title: go run . [ENDPOINT] [URL]
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/remote"
)

func main() {
	args := []string{"ws://127.0.0.1:9222/", "https://example.com/"}
	copy(args, os.Args[1:])
	title, err := pageTitle(context.Background(), args[0], args[1])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(title)
}

func pageTitle(ctx context.Context, endpoint, url string) (string, error) {
	ctx, disconnect := remote.NewAllocator(ctx, endpoint)
	defer disconnect()
	tab, closeTab := chromedp.NewContext(ctx)
	defer closeTab()
	if err := chromedp.Do(tab, chromedp.Navigate(url)); err != nil {
		return "", err
	}
	return chromedp.Run(tab, chromedp.Title())
}
