package https

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/internal/testenv"
)

// Users have certificates at these paths, so they never change: a new layout gets another test.
// The files are made here because a committed certificate would come due for renewal.
func TestCertificateInTheFirstLayoutIsServedWithNoOrder(t *testing.T) {
	t.Parallel()
	for name, store := range map[string]func(t *testing.T, files map[string]string) (flag string){
		"folder": func(t *testing.T, files map[string]string) string {
			dir := t.TempDir()
			for name, content := range files {
				path := filepath.Join(dir, "certificates/v1", name)
				if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
					t.Fatal(err)
				}
				write(t, path, []byte(content))
			}
			return "--data-dir=" + dir
		},
		"redis": func(t *testing.T, files map[string]string) string {
			server := testenv.StartRedis(t)
			client := redis.NewClient(&redis.Options{Addr: server.Addr})
			defer client.Close()
			must(client.HSet(t.Context(), "{browserpool}:certificates:v1", files).Result())
			return "--redis=" + server.URL()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ca, stored := startAuthority(t, ninetyDays), newPair()
			issuer := strings.NewReplacer("https://", "", ":", "-", "/", "-").Replace(ca.directory)
			stem := "certificates/" + issuer + "/localhost/localhost"
			ca.startNode(t, "--warm-pages=0", store(t, map[string]string{
				stem + ".crt":  string(stored.cert),
				stem + ".key":  string(stored.key),
				stem + ".json": `{"sans": ["localhost"], "issuer_data": {"url": "` + ca.directory + `/certZ/1", "ca": "` + ca.directory + `"}}`,
			})).awaitSerial(t, stored.serial)
			ca.expectOrders(t, 0)
		})
	}
}
