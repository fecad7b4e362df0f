package deploy

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

const (
	alertsFile    = "deploy/monitoring/alerts.yml"
	dashboardFile = "deploy/monitoring/grafana.json"
)

// startNodeWithEveryMetric starts a node with Redis and TLS. The harness speaks to its admin address.
func startNodeWithEveryMetric(t *testing.T) *harness.Node {
	t.Helper()
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	certificate := lender.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "node.pem")
	content := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	if err := os.WriteFile(file, content, 0o600); err != nil {
		t.Fatal(err)
	}
	node := harness.StartNode(t, "--redis="+testenv.StartRedis(t).URL(), "--tls-cert="+file, "--tls-key="+file, "--admin-listen=127.0.0.1:0")
	node.Addr = strings.TrimSuffix(strings.TrimPrefix(node.WaitLog("listening").Text("admin"), "http://"), "/")
	return node
}

func TestMonitoringNamesOnlyWhatANodeServes(t *testing.T) {
	t.Parallel()
	metrics := startNodeWithEveryMetric(t).Get("/metrics")
	check := exec.Command("promtool", "check", "metrics")
	check.Stdin = strings.NewReader(metrics)
	run(t, check)

	selector := regexp.MustCompile(`(browserpool_\w+)(?:\{reason=~?"([^"]+)")?`)
	for _, file := range []string{alertsFile, dashboardFile, "deploy/kubernetes/autoscaling/scaling.yaml"} {
		uses := selector.FindAllStringSubmatch(read(t, file), -1)
		if len(uses) == 0 {
			t.Errorf("%s names no metric", file)
		}
		for _, use := range uses {
			name, reasons := use[1], use[2]
			if !regexp.MustCompile(`(?m)^` + name + `[ {]`).MatchString(metrics) {
				t.Errorf("%s names %s, which /metrics lacks", file, name)
			}
			for reason := range strings.SplitSeq(reasons, "|") {
				if reason != "" && !strings.Contains(metrics, name+`{reason="`+reason+`"`) {
					t.Errorf("%s names the reason %s, which %s lacks", file, reason, name)
				}
			}
		}
	}
}

func TestAlertsFireOnFaultsAndNotOnAHealthyFleet(t *testing.T) {
	t.Parallel()
	const cases = "e2e/deploy/testdata/alerts.yml"
	run(t, exec.Command("promtool", "check", "config", "--syntax-only", harness.Path("deploy/monitoring/prometheus.yml")))
	run(t, exec.Command("promtool", "check", "rules", harness.Path(alertsFile)))
	run(t, exec.Command("promtool", "test", "rules", harness.Path(cases)))
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, alertsFile), -1) {
		if !strings.Contains(read(t, cases), `"`+alert[1]+`"`) {
			t.Errorf("%s never fires in %s", alert[1], cases)
		}
	}
}

func TestDashboardQueriesArePromQL(t *testing.T) {
	t.Parallel()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(read(t, dashboardFile)), &dashboard); err != nil {
		t.Fatal(err)
	}

	// promtool parses a query only as part of a rule.
	type rule struct{ Record, Expr string }
	type group struct {
		Name  string
		Rules []rule
	}
	queries := group{Name: "dashboard"}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries.Rules = append(queries.Rules, rule{"query", strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")})
		}
	}
	if len(queries.Rules) == 0 {
		t.Fatal("the dashboard has no query")
	}
	rules, err := yaml.Marshal(struct{ Groups []group }{[]group{queries}})
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "rules.yml")
	if err := os.WriteFile(file, rules, 0o600); err != nil {
		t.Fatal(err)
	}
	run(t, exec.Command("promtool", "check", "rules", "--lint=none", file))
}
