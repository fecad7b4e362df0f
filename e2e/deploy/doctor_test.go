package deploy

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func TestDoctorNamesWhatWouldFailAfterAStart(t *testing.T) {
	t.Parallel()
	public, key, keyErr := ed25519.GenerateKey(nil)
	ended := &x509.Certificate{NotAfter: time.Date(2020, 2, 3, 0, 0, 0, 0, time.UTC)}
	certDER, certErr := x509.CreateCertificate(rand.Reader, ended, ended, public, key)
	keyDER, derErr := x509.MarshalPKCS8PrivateKey(key)
	file := filepath.Join(t.TempDir(), "pair.pem")
	pair := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})...)
	if err := errors.Join(keyErr, certErr, derErr, os.WriteFile(file, pair, 0o600)); err != nil {
		t.Fatal(err)
	}
	command := exec.Command(harness.Binary(t), "doctor", "--tls-cert="+file, "--tls-key="+file, "--data-dir="+file,
		"--redis="+testenv.StartRedis(t, "--maxmemory-policy", "allkeys-lru").URL())
	command.Env = []string{"PATH=" + t.TempDir()}
	doctor := harness.Start(t, command)
	if code := doctor.Wait(); code != 1 {
		t.Errorf("doctor exited with %d", code)
	}
	for _, want := range []string{`FAIL +certificate.*2020-02-03`, `FAIL +data folder.*--data-dir`, `warn +video.*ffmpeg`, `warn +redis.*noeviction`} {
		if !regexp.MustCompile(want).MatchString(doctor.Stdout()) {
			t.Errorf("doctor printed nothing like %q:\n%s", want, doctor.Stdout())
		}
	}
}
