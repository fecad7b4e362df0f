package main

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/browserpool/browserpool/cmd/internal/bridge"
	"github.com/browserpool/browserpool/internal/chromeflag"
)

const maxPrefsBytes = 16 << 20

// configOf returns the session that a command line and its profile's preferences ask for.
func configOf(line commandLine) bridge.Config {
	prefs, err := readPrefs(line)
	if err != nil { // Chrome too starts without them
		report("the preferences in --user-data-dir have no effect: %v", err)
	}
	launch := chromeflag.Read(line.flags, prefs)
	if line.noWindow {
		launch.Options.Set("initialPage", "false")
	}
	// Any other proxy keeps to the option that every server knows.
	if proxy := launch.Options.Get("proxy"); chromeflag.NamesLoopback(proxy) || chromeflag.IsProxyList(proxy) {
		launch.Options.Set("proxy", "")
		launch.Options.Set("proxyServer", proxy)
	}
	config := bridge.Config{Options: launch.Options, Wishes: launch.Wishes, Downloads: prefs.Downloads, ReadableFiles: line.readableFiles}
	config.Wishes = append(config.Wishes, lighthouseWishes(line)...)
	for _, page := range line.urls {
		config.Pages = append(config.Pages, bridge.FileURL(page))
	}
	return config
}

// readPrefs reads the file in which chromedriver, go-rod and chrome-launcher leave their user's preferences.
func readPrefs(line commandLine) (chromeflag.Prefs, error) {
	if line.dataDir == "" {
		return chromeflag.Prefs{}, nil
	}
	file, err := os.Open(filepath.Join(line.dataDir, cmp.Or(line.profile, "Default"), "Preferences"))
	if errors.Is(err, fs.ErrNotExist) {
		return chromeflag.Prefs{}, nil
	} else if err != nil {
		return chromeflag.Prefs{}, err
	}
	defer file.Close()
	return chromeflag.ReadPrefs(io.LimitReader(file, maxPrefsBytes))
}
