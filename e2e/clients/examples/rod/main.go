// Command rod prints a page's title: rod ENDPOINT URL
package main

import (
	"fmt"
	"log"
	"os"

	"github.com/go-rod/rod"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: rod ENDPOINT URL")
	}
	endpoint, url := os.Args[1], os.Args[2]

	browser := rod.New().ControlURL(endpoint).MustConnect()
	defer browser.MustClose()
	fmt.Println(browser.MustPage(url).MustWaitLoad().MustEval("() => document.title").Str())
}
