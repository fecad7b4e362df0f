// Command rod is the visitor (see harness.Client) for go-rod.
package main

import (
	"bufio"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"

	"github.com/go-rod/rod"
)

func main() {
	// Try turns the Must methods' errors back into values. It cannot catch a
	// panic in rod's own reading goroutine, which still ends the process.
	err := rod.Try(func() { visit(os.Args[1], os.Args[2]) })
	if failure, ok := errors.AsType[*rod.TryError](err); ok {
		log.Fatal("client error: ", failure.Value)
	}
}

func visit(endpoint, site string) {
	browser := rod.New().ControlURL(endpoint).MustConnect()
	page := browser.MustPage(site).MustWaitLoad()
	page.MustElement("#name").MustInput("pool")
	page.MustElement("#greet").MustClick()
	fmt.Println(page.MustElement("#greeting").MustText(), http.DetectContentType(page.MustScreenshot()))

	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		fmt.Println(page.MustEval("() => document.title").Str())
	}
	browser.MustClose()
}
