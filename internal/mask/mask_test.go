package mask

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/statusguard/statusguard/internal/property"
)

func TestMain(m *testing.M) {
	_ = flag.Set("property.checks", "3000")
	m.Run()
}

// secretForms have %s where the secret goes.
var secretForms = []string{
	"postgres://app:%s@db.example.com:5432/orders", "redis://:%s@cache:6379", "amqp://a@b.com:%s@broker/", "mongodb://u:%s@a:1,b:2/db",
	"postgres://app:p@%s@db/orders", "postgres://app:p/%s@db/orders", "https://%s@github.com/o/r.git", "https://%s:x-oauth-basic@github.com/o/r",
	"app:%s@db.example.com", "app:%s@tcp(db:3306)/orders", "dsn=app:%s@db", "oci://robot:%s@registry:5000/web@sha256:0f3a9c06",
	"https://store.example.com/a.tar?X-Amz-Expires=900&X-Amz-Signature=%s", "https://h/p?code=%s&state=1", "/v1/keys?k=%s", "https://h?%%5Bk%%5D=%s",
	"https://h/cb#access_token=%s",
	"Authorization: Bearer %s", "authorization: basic %s", "map[Authorization:[Bearer %s]]", "bearer %s", "Basic %s", "Authorization: token %s",
	"password=%s", "PASSWORD=%s", "--db-password=%s", "--password %s", "DB_PASS=%s", "pwd=%s;Database=orders", "Server=db;Pwd=%s", "password='a %s'",
	`password="a %s"`, "password=a;%s", "password = %s", "passphrase=%s", "client_secret=%s", "token=%s", "api_key=%s", "apiKey=%s", "AccountKey=%s==",
	"aws_secret_access_key=%s", `{"password":"%s"}`, `{"token": "a %s"}`, `{'secret': '%s'}`, "{User:app Password:%s}", `Config{Password:"%s"}`,
	"password: %s", "X-Api-Key: %s", `spec.password: Invalid value: "%s": too short`,
	`Config{BearerToken:"%s"}`, `client_secret: "%s"`, `--password "a %s"`, `--token "%s"`, "map[password:%s]", "pass=%s", "dbPass=%s", `{"pass":"%s"}`,
	`{"password" : "%s"}`, "SECRET_KEY_BASE=%s", "secret_id=%s", `{"name":"DB_PASSWORD","value":"%s"}`, "{app:%s@tcp(db)/x}", "`app:%s@db`",
	`parse "postgres://app:a %s@db/x"`, "nats://%s@nats:4222", "curl -u admin:%s", "Authorization: ApiKey %s", "WITH PASSWORD '%s'", "IDENTIFIED BY '%s'",
	"https://hooks.slack.com/services/T0/B0/%s", "https://api.telegram.org/bot12:%s/send", "secret: %s",
	"app:%s@tcp(db:3306)/orders?next=https://h", ":%s@cache:6379", "https://ci@p.iam.gserviceaccount.com:%s@registry.example.com", "Pwd={a %s};", "MASTER_KEY=%s",
	"PASSWORD_1=%s", "Authorization: %s", "Cookie: session=%s", "<Password>%s</Password>",
	"eyJhbGciOiJIUzI1NiJ9.%s.c2lnbmF0dXJl", "-----BEGIN RSA PRIVATE KEY-----\n%s\n-----END RSA PRIVATE KEY-----",
	"the login failed" + Private("tried ⟧ %s"),
	`spec: Invalid value: {"env":"%s"}: is immutable`,
	"spec: Forbidden: pod updates may not change fields\n@@ -1,3 +1,3 @@\n   \"%s\",\n-  \"a\"\n+  \"b\"\n",
	"spec: Forbidden: pod updates may not change fields\n\u00a0 core.PodSpec{\n\u00a0 \tArgs: {\"%s\"},\n- \tA: 1,\n\u00a0 }\n",
}

var ordinary = []string{
	`secret "db-password" not found`, "failed to get secret: db-login-2 not found", "reading the token: open /var/run/secrets/token: no such file",
	"the token has expired: ask ops@example.com for a new one", "invalid token: expired", "wrong password: try again", "the flag --password is required",
	"password authentication failed for user app", "basic authentication failed", "the bearer token is missing", "Basic LoadBalancer is retired",
	`Bearer realm="registry"`, "secretName=db", `password=""`, "bypass=true", "design=flat",
	"registry.example.com:5000/shop/web@sha256:0f3a9c06287d4ad1", "web:1.2@sha256:0f3a9c06287d4ad1", "oci://registry:5000/web:v1@sha256:0f3a9c06",
	"shop/auth:v1.22.3-rc1", "git@github.com:org/repo.git", "ssh://git@example.com:22/repo", "https://example.com:8443/@scope/package",
	"https://example.com/module@v1.2.3", "mailto:ops@example.com", "serviceAccount:ci@p.iam.gserviceaccount.com", "system:serviceaccount:shop:web",
	"arn:aws:secretsmanager:eu-west-1:123456789012:secret:db-A1b2C3", `Get "https://api.example.com/v1/volumes/vol-1": context deadline exceeded`,
	`reading secret "db-secret": not found`, `open "/var/run/secrets/token": permission denied`, `reconciling "keycloak-auth": 404 not found`,
	"secret: s3-credentials not found", `missing secret: "shop/myapp-tls-x7k2p"`, "credentials: NoCredentialProviders: none in the chain", "tests: pass=3 fail=0",
	`User "oidc:alice@example.com" cannot get it`, "arn:aws:sts::1:assumed-role/Admin/alice@example.com", "0@kafka-0:9093,1@kafka-1:9093,2@kafka-2:9093",
	"abfss://my-container-for-backups@shop.example.com/a", "run --user 1000:1000", "use --password --password-stdin", `reading the token: Get "https://h/p": EOF`,
	"automountServiceAccountToken=false", "git@github.com:org/repo.git@v1.2", "(using password: YES)", "rabbit@a:25672,rabbit@b:25672", "10.0.0.1:6379@16379",
	"dial tcp 10.0.0.1:5432: connect: connection refused", "is it up? size=3", `size: Invalid value: "3": must match '^[a-z]{2}$'`,
	`the cloud answered {"code":7}`, "the chart differs:\n@@ -1 +1 @@\n-a\n+b", "2026-01-02T03:04:05Z", "世界 ⟦x⟧ é", "100%d",
}

func drawText(t *property.T, label string) string {
	parts := property.SliceOfN(property.SampledFrom(ordinary), 0, 4).Draw(t, label)
	return strings.Join(parts, property.SampledFrom([]string{" ", ": ", "; ", "\n"}).Draw(t, "separator"))
}

// drawSecret looks as generated ones do.
func drawSecret(t *property.T) string {
	return "x7Q" + property.StringOf("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", 13, 40).Draw(t, "secret")
}

func TestSecretInAnyFormNeverComesThrough(t *testing.T) {
	property.Check(t, func(t *property.T) {
		secret := drawSecret(t)
		text := fmt.Sprintf(property.SampledFrom(secretForms).Draw(t, "form"), secret)
		switch property.IntRange(0, 3).Draw(t, "quoting") {
		case 1:
			text = fmt.Sprintf("%q", text)
		case 2:
			quoted, _ := json.Marshal(map[string]string{"error": text})
			text = string(quoted)
		}
		masked := Error(drawText(t, "before") + " " + text + " " + drawText(t, "after"))
		for i := range len(secret) - 7 {
			if strings.Contains(masked, secret[i:i+8]) {
				t.Fatalf("%s shows in: %s", secret, masked)
			}
		}
		if again := Error(masked); again != masked {
			t.Fatalf("masked twice, %s\nbecomes %s", masked, again)
		}
	})
}

func TestTextWithNoSecretIsUnchanged(t *testing.T) {
	property.Check(t, func(t *property.T) {
		if text := drawText(t, "text"); Error(text) != text {
			t.Fatalf("%s\nbecame %s", text, Error(text))
		}
	})
}

func TestWhatIsAroundASecretStays(t *testing.T) {
	_, slash := url.Parse("postgres://app:hun/ter2@db/orders") //nolint:staticcheck // its error is what is tested
	for text, want := range map[string]string{
		"dial postgres://app:hunter2@db:5432/orders: refused":                     "dial postgres://app:***@db:5432/orders: refused",
		`Get "https://h/a.tar?e=900&s=abc": EOF`:                                  `Get "https://h/a.tar?e=***&s=***": EOF`,
		"Server=db;Password=hunter2;Database=orders.":                             "Server=db;Password=***;Database=orders.",
		`{"password":"hunter2","user":"app"}`:                                     `{"password":"***","user":"app"}`,
		"sent Basic " + base64.StdEncoding.EncodeToString([]byte("ab:cde")) + ",": "sent Basic ***,",
		"{User:app Password:hunter2} --password correct-horse":                    "{User:app Password:***} --password ***",
		`{"password": 1234, "token": ""} token: "x7Qabcdefgh".`:                   `{"password": ***, "token": ""} token: "***".`,
		"connecting: refused" + Private("hunter2") + ", twice":                    "connecting: refused, twice",
		"refused" + Private("hunter2")[:14]:                                       "refused",
		"Forbidden: immutable\n@@ -1 +1 @@\n-a\n+b\nand then":                     "Forbidden: immutable (object omitted)\nand then",
		slash.Error(): `parse "postgres://app:***@db/orders": invalid port "***" after host`,
	} {
		if got := Error(text); got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

func TestMessageKeepsALinkButNotTheQueryOfAFailedRequest(t *testing.T) {
	const link = "see https://grafana.example.com/d/1?cluster=shop"
	if got := Message(link); got != link {
		t.Errorf("got %s", got)
	}
	if got := Message((&url.Error{Op: "Get", URL: "https://h/?k=hunter2", Err: errors.New("EOF")}).Error()); strings.Contains(got, "hunter2") {
		t.Errorf("got %s", got)
	}
}

// BenchmarkGrowth fails if ten times the text takes over 15 times as long, for any text that
// repeats the start or the whole of a form.
func BenchmarkGrowth(b *testing.B) {
	fastest := func(text string) float64 {
		best := math.Inf(1)
		for range 3 {
			start := time.Now()
			Error(text)
			best = min(best, time.Since(start).Seconds())
		}
		return best
	}
	worst, slowest := 0.0, 0.0
	for b.Loop() {
		for _, form := range append(secretForms, ordinary...) {
			start, _, _ := strings.Cut(form, "%s")
			for _, unit := range []string{start, strings.Replace(form, "%s", "x7Qabcdefghijklm", 1) + " "} {
				small := strings.Repeat(unit, 30_000/len(unit)) // regexp has a faster engine for shorter texts
				large := fastest(strings.Repeat(small, 10))
				growth := large / fastest(small)
				if large > 0.01 { // below that, the processor's cache decides
					worst = max(worst, growth)
					if growth > 15 {
						b.Errorf("%q grows %.1f times", unit, growth)
					}
				}
				slowest = max(slowest, large*1e9/float64(10*len(small)))
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(worst, "growth")
	b.ReportMetric(slowest, "ns/byte")
}
