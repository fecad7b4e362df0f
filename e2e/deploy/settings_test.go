package deploy

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

const (
	composeFile = "deploy/compose/compose.yaml"
	kustomFile  = "deploy/kubernetes/base/kustomization.yaml"
	nodesFile   = "deploy/kubernetes/base/nodes.yaml"
	unitFile    = "deploy/systemd/browserpool.service"
)

func TestDeploymentsNameOnlySettingsThatExist(t *testing.T) {
	t.Parallel()
	help := run(t, exec.Command(harness.Binary(t), "serve", "--help"))
	for _, file := range []string{"Dockerfile", composeFile, kustomFile, nodesFile, unitFile, "docs/deploy.md"} {
		variables := regexp.MustCompile(`BROWSERPOOL_(\w+)`).FindAllStringSubmatch(read(t, file), -1)
		if len(variables) == 0 {
			t.Errorf("%s names no setting", file)
		}
		for _, variable := range variables {
			flag := "--" + strings.ToLower(strings.ReplaceAll(variable[1], "_", "-"))
			if !regexp.MustCompile(`(?m)^\s+` + flag + `[=\s]`).MatchString(help) {
				t.Errorf("%s names %s, but there is no %s", file, variable[0], flag)
			}
		}
	}
}

func TestGracePeriodsOutlastTheDrain(t *testing.T) {
	t.Parallel()
	const stop = 15 * time.Second
	find := func(text, pattern string) time.Duration {
		t.Helper()
		match := regexp.MustCompile(pattern).FindStringSubmatch(text)
		if match == nil {
			t.Fatalf("nothing matches %s", pattern)
		}
		if !strings.ContainsAny(match[1], "hms") {
			match[1] += "s"
		}
		duration, err := time.ParseDuration(match[1])
		if err != nil {
			t.Fatal(err)
		}
		return duration
	}
	help := run(t, exec.Command(harness.Binary(t), "serve", "--help"))
	compose, nodes := read(t, composeFile), read(t, nodesFile)
	for file, allowed := range map[string]struct{ grace, drain time.Duration }{
		composeFile: {find(compose, `(?s)\n  node:.*?stop_grace_period: (\w+)`), find(compose, `DRAIN_TIMEOUT: (\w+)`)},
		nodesFile: {
			find(nodes, `terminationGracePeriodSeconds: (\d+)`) - find(nodes, `\[sleep, "(\d+)"`),
			find(read(t, kustomFile), `DRAIN_TIMEOUT=(\w+)`),
		},
		unitFile: {find(read(t, unitFile), `TimeoutStopSec=(\w+)`), find(help, `--drain-timeout=(\w+)`)},
	} {
		if allowed.grace < allowed.drain+stop {
			t.Errorf("%s kills a node after %v, but it may take %v and %v", file, allowed.grace, allowed.drain, stop)
		}
	}
}

func TestDataFolderOutlastsItsNode(t *testing.T) {
	t.Parallel()
	for file, patterns := range map[string][]string{
		"Dockerfile": {`DATA_DIR=/var/lib/browserpool\s`, `VOLUME /var/lib/browserpool\n`},
		composeFile:  {`"data:/var/lib/browserpool"`, `(?s)\nvolumes:.*\n  data:\n`},
		nodesFile:    {`kind: StatefulSet`, `{name: data, mountPath: /var/lib/browserpool}`, `volumeClaimTemplates:\s+- metadata:\s+name: data\n`},
		unitFile:     {`DATA_DIR=/var/lib/browserpool\s`, `StateDirectory=browserpool\n`},
	} {
		for _, pattern := range patterns {
			if !regexp.MustCompile(pattern).MatchString(read(t, file)) {
				t.Errorf("%s has nothing like %q", file, pattern)
			}
		}
	}
}
