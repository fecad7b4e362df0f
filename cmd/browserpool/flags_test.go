//go:build unix

package main

import (
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/browserpool/browserpool/cmd/internal/settings"
)

// read does all the checking that comes before anything is started.
func read(t *testing.T, file string, env map[string]string, args ...string) (serveCommand, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "pool.yaml")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	var cli commands
	command, err := newParser(&cli).Parse(append([]string{"serve"}, args...))
	if err != nil {
		err = settings.Explain(err)
	} else {
		err = cli.fill(command, func(name string) string {
			if name == "BROWSERPOOL_CONFIG" {
				return path
			}
			return env[name]
		})
	}
	if err == nil {
		_, err = cli.Serve.listenAddress()
	}
	if err == nil {
		_, err = cli.Serve.proxyConfig("node")
	}
	cli.Serve.Config = ""
	return cli.Serve, err
}

func TestFlagBeatsEnvironmentBeatsFile(t *testing.T) {
	got, err := read(t, "max-queue: 1\nmax-pages: 1\nmax-sessions: 1\nno-sandbox: true\nchrome-arg: [--file]\nlog-level: warn\n", map[string]string{
		"BROWSERPOOL_MAX_QUEUE":    "2",
		"BROWSERPOOL_MAX_PAGES":    "2\r",
		"BROWSERPOOL_MAX_SESSIONS": "",
		"BROWSERPOOL_NO_SANDBOX":   "false",
		"BROWSERPOOL_CHROME_ARG":   "--a=1,2 --b=x y",
		"BROWSERPOOL_ALLOW_HOST":   "a, b",
	}, "--max-queue=0")
	want, _ := read(t, "", nil, "--max-queue=0", "--max-pages=2", "--max-sessions=1", "--chrome-arg=--a=1,2", "--chrome-arg=--b=x y", "--allow-host=a,b", "--log-level=warn")
	if err != nil || !reflect.DeepEqual(got, want) || got.capacity() != 1 || got.LogLevel != slog.LevelWarn {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestFilesAsPeopleSaveThemReadAsClean(t *testing.T) {
	const clean = "token: 0123\nqueue-timeout: 90s\nallow-host-files: true\nchrome-arg:\n  - --a=1,2\n  - --b\n"
	want, err := read(t, clean, nil)
	if err != nil || want.Token != "0123" || want.QueueTimeout != 90*time.Second || !want.AllowHostFiles || len(want.ChromeArg) != 2 {
		t.Fatalf("got %+v, %v", want, err)
	}
	for name, file := range map[string]string{
		"CRLF and BOM":  "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":        "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"empty values":  clean + "  -\nredis:\nmax-queue: ''\nlease: ~\nallow-host: []",
		"marks and yes": "# ours\n---\n" + strings.Replace(clean, "true", "yes", 1) + "---\n",
	} {
		if got, err := read(t, file, nil); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestBadSettingsNameTheirPlace(t *testing.T) {
	for _, test := range []struct{ file, variable, flag, want string }{
		{file: "\n\nmax-sesions: 3", want: `line 3: unknown key "max-sesions"`},
		{file: "maxSessions: 3", want: `write it as "max-sessions"`},
		{file: "lease: 1s\nlease: 2s", want: "line 2: lease is already set on line 1"},
		{file: "lease: 10", want: `line 1: lease is "10"; it must be a duration with a unit`},
		{file: "max-pages: -1", want: "line 1: max-pages is negative"},
		{file: "log-level: loud", want: "debug, info, warn or error"},
		{file: "token: [hunter2]", want: "line 1: token has a list"},
		{file: "token: !hunter2", want: "in quotes"},
		{file: "token: &hunter2", want: "in quotes"},
		{file: "token: *hunter2", want: "in quotes"},
		{file: "token:hunter2", want: "a space after the colon"},
		{file: "lease: 1s\n---\nlease: 2s", want: "second document"},
		{file: "token: #hunter2\nlease: 1s", want: "in quotes"},
		{file: "{token:hunter2}", want: "a space after the colon"},
		{file: "lease: 1s\n  token:hunter2", want: "lease must be a duration"},
		{file: "max-browsers: 0", want: "line 1: max-browsers is 0"},
		{file: "capacity: -1", want: "line 1: capacity is negative"},
		{flag: "--capacity=many", want: `--capacity is "many"; it must be a whole number`},
		{flag: "--advertise=0.0.0.0:9222", want: "--advertise"},
		{flag: "--advertise=http://user:hunter2@host", want: "--advertise"},
		{flag: "--lease=0", want: "--lease is 0"},
		{flag: "--token\t-hunter2", want: "--token=VALUE"},
		{flag: "--log-level=verbose", want: "debug, info, warn or error"},
		{flag: "--default-mode=private", want: "shared, exclusive or dedicated"},
		{flag: "--allow-chrome-arg=lang", want: "--name=value"},
		{flag: "--allow-chrome-arg=--renderer-cmd-prefix", want: "a program or a file"},
		{flag: "--timezone=Berlin", want: "Europe/Berlin"},
		{flag: "--locale=german", want: "de-DE"},
		{flag: "--egress=none", want: "any or public"},
		{variable: "lots", want: `BROWSERPOOL_MAX_QUEUE is "lots"`},
		{flag: "--lease=-1s", want: "--lease is negative"},
		{flag: "--listen=:9222", want: "--no-auth"},
		{flag: "--listen=9222", want: "a host and a port"},
		{flag: "--token=hunter2 x", want: "space"},
		{flag: "--external-url=example.com/chrome", want: "--external-url"},
		{flag: "--allow-origin=*", want: "--allow-origin"},
		{flag: "--trusted-proxy=nginx", want: "--trusted-proxy"},
	} {
		var args []string
		if test.flag != "" {
			args = strings.Split(test.flag, "\t")
		}
		_, err := read(t, test.file, map[string]string{"BROWSERPOOL_MAX_QUEUE": test.variable}, args...)
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}

func TestCapacityOfZeroIsKeptFromEverySource(t *testing.T) {
	for _, test := range []struct {
		file, variable string
		args           []string
		want           int
	}{{want: 20}, {file: "capacity: 0"}, {variable: "0"}, {args: []string{"--capacity=0"}}, {file: "capacity: 010", want: 10}} {
		got, err := read(t, test.file, map[string]string{"BROWSERPOOL_CAPACITY": test.variable}, test.args...)
		if err != nil || got.capacity() != test.want {
			t.Errorf("%+v: got %d, %v", test, got.capacity(), err)
		}
	}
}

func TestAdvertiseTakesTheListenersPort(t *testing.T) {
	for text, want := range map[string]string{
		"10.0.0.7":         "http://10.0.0.7:9222",
		"fd00::7":          "http://[fd00::7]:9222",
		"web1:80":          "http://web1:80",
		"wss://web1:8443/": "https://web1:8443",
	} {
		if got, err := parseAdvertise(text, 9222); got != want {
			t.Errorf("%s: got %q, %v", text, got, err)
		}
	}
}

func TestManualListsEveryFlagWithItsDefault(t *testing.T) {
	manual, err := os.ReadFile("../../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, flag := range newParser(new(commands)).Model.Children[0].Flags {
		row := "| `--" + flag.Name + "` |"
		if flag.HasDefault {
			row += " `" + flag.Default + "` |"
		}
		if !strings.Contains(string(manual), row) {
			t.Errorf("docs/settings.md has no row that begins %s", row)
		}
	}
}
