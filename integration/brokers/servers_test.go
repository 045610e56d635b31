// Package brokers tests the connectors against real servers, which it starts on
// loopback. NATS is embedded. TIEBEAM_MOSQUITTO names Mosquitto's program, and
// TIEBEAM_KAFKA the folder of the jars that pom.xml lists.
package brokers

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tiebeam/tiebeam/internal/broker"
	"github.com/tiebeam/tiebeam/internal/testkit"
)

const userName, password = "meter", "s3cret-Word"

// server is a broker that is open on one address, and wants TLS and a password on another.
type server struct {
	scheme       string
	open, secure string
	ca           string
	// start returns when the server listens. Its data outlasts stop.
	start func(t *testing.T) (stop func())
	stop  func()
	// topic makes one, and returns the URL that reads it and those that write its partitions.
	topic func(t *testing.T, name string, partitions int) (read string, write []string)
	// expire removes all that a topic of one partition holds, as retention would.
	expire func(t *testing.T, name string)
}

func newServer(t *testing.T, scheme string) *server {
	return &server{scheme: scheme, open: freeAddress(t), secure: freeAddress(t), ca: certificate(t)}
}

func (s *server) url(topic string) string { return s.scheme + "://" + s.open + "/" + topic }

func (s *server) run(t *testing.T) *server {
	s.stop = s.start(t)
	t.Cleanup(func() { s.stop() })
	return s
}

func must[T any](v T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
		return v
	}
}

func freeAddress(t *testing.T) string {
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	defer func() { _ = listener.Close() }()
	return listener.Addr().String()
}

func port(address string) string {
	_, number, _ := net.SplitHostPort(address)
	return number
}

// certificate returns a file with a key and its certificate, which is its own authority.
func certificate(t *testing.T) string {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "test"
	signed := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))(t)
	return testkit.File(t, "server.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))(t)}))+
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})))
}

// launch starts a program, and waits until it accepts connections.
func launch(t *testing.T, address, program string, args ...string) (stop func()) {
	cmd, output := exec.Command(program, args...), must(os.CreateTemp(t.TempDir(), "log"))(t) //nolint:noctx // stop ends it
	if cmd.Stdout, cmd.Stderr = output, output; cmd.Start() != nil {
		t.Fatal("cannot start", program)
	}
	ended := make(chan struct{})
	go func() { _, _ = cmd.Wait(), output.Close(); close(ended) }()
	for {
		if conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address); err == nil {
			_ = conn.Close()
			return func() { _ = cmd.Process.Signal(syscall.SIGTERM); <-ended }
		}
		select {
		case <-ended:
			t.Fatalf("%s ended:\n%s", program, testkit.Read(t, output.Name()))
		case <-time.After(broker.RetryDelay): // a server gives no other sign
		}
	}
}

func runProgram(t *testing.T, program string, args ...string) {
	if out, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", program, err, out)
	}
}

func startNATS(t *testing.T) *server {
	s, dirs := newServer(t, "nats"), []string{t.TempDir(), t.TempDir()}
	s.start = func(t *testing.T) func() {
		var running []*natsserver.Server
		for i, settings := range []string{
			"listen: " + s.open,
			fmt.Sprintf("listen: %s\ntls { cert_file: %[2]q, key_file: %[2]q }\nauthorization { user: %q, password: %q }", s.secure, s.ca, userName, password),
		} {
			options := must(natsserver.ProcessConfigFile(testkit.File(t, "nats.conf", settings)))(t)
			options.JetStream, options.StoreDir, options.NoSigs = true, dirs[i], true
			one := must(natsserver.NewServer(options))(t)
			if one.Start(); !one.ReadyForConnections(time.Minute) {
				t.Fatal("NATS did not start")
			}
			running = append(running, one)
		}
		return func() {
			for _, one := range running {
				one.Shutdown()
				one.WaitForShutdown()
			}
		}
	}
	s.topic = func(t *testing.T, name string, partitions int) (read string, write []string) {
		var subjects []string
		for i := range partitions {
			subjects = append(subjects, fmt.Sprint(name, ".", i))
			write = append(write, s.url(subjects[i]))
		}
		for _, conn := range []*nats.Conn{
			must(nats.Connect(s.open))(t), must(nats.Connect(s.secure, nats.RootCAs(s.ca), nats.UserInfo(userName, password)))(t),
		} {
			must(must(jetstream.New(conn))(t).CreateStream(t.Context(), jetstream.StreamConfig{Name: name, Subjects: subjects}))(t)
			conn.Close()
		}
		return s.url(strings.Join(subjects, ",")), write
	}
	s.expire = func(t *testing.T, name string) {
		must(0, must(natsAdmin(t, s.open).Stream(t.Context(), name))(t).Purge(t.Context()))(t)
	}
	return s.run(t)
}

func natsAdmin(t *testing.T, address string) jetstream.JetStream {
	conn := must(nats.Connect(address))(t)
	t.Cleanup(conn.Close)
	return must(jetstream.New(conn))(t)
}

func startMosquitto(t *testing.T, persistent bool) *server {
	program, required := os.LookupEnv("TIEBEAM_MOSQUITTO")
	program, err := exec.LookPath(cmp.Or(program, "mosquitto"))
	if err != nil && required {
		t.Fatal(err)
	} else if err != nil {
		t.Skip("Mosquitto is absent; install it, or set TIEBEAM_MOSQUITTO to the program")
	}
	s, passwords := newServer(t, "mqtt"), testkit.File(t, "passwords", "")
	runProgram(t, "mosquitto_passwd", "-b", passwords, userName, password)
	settings := testkit.File(t, "mosquitto.conf", fmt.Sprintf(`per_listener_settings true
user %s
persistence %t
persistence_location %s/
max_queued_messages 0
set_tcp_nodelay true
listener %s 127.0.0.1
certfile %[5]s
keyfile %[5]s
password_file %s
listener %s 127.0.0.1
allow_anonymous true
`, must(user.Current())(t).Username, persistent, t.TempDir(), port(s.secure), s.ca, passwords, port(s.open)))
	s.start = func(t *testing.T) func() { return launch(t, s.open, program, "-c", settings) }
	s.topic = func(t *testing.T, name string, _ int) (string, []string) {
		// The session keeps what is sent before the real reader comes.
		read := s.url(name + "/#?client-id=" + name)
		address := must(broker.Parse(read, broker.Reading))(t)
		must(address.Open(t.Context(), address))(t).Close()
		return read, []string{s.url(name + "/all")}
	}
	return s.run(t)
}

func startKafka(t *testing.T) *server {
	jars := os.Getenv("TIEBEAM_KAFKA")
	if jars == "" {
		t.Skip("Kafka is absent; set TIEBEAM_KAFKA to the folder of its jars, as .ci/run does")
	}
	s := newServer(t, "kafka")
	settings := testkit.File(t, "kafka.properties", fmt.Sprintf(`process.roles=broker,controller
node.id=1
log.dirs=%s
controller.quorum.voters=1@%[2]s
controller.listener.names=CONTROLLER
listeners=CONTROLLER://%[2]s,PLAINTEXT://%s,SASL_SSL://%s
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL
ssl.keystore.type=PEM
ssl.keystore.location=%s
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_%s=%q;
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
`, t.TempDir(), freeAddress(t), s.open, s.secure, s.ca, userName, password))
	java := func(args ...string) []string {
		return append([]string{"-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", filepath.Join(jars, "*")}, args...)
	}
	runProgram(t, "java", java("kafka.tools.StorageTool", "format", "-t", "dGllYmVhbS10ZXN0LWlkLg", "-c", settings,
		"--add-scram", fmt.Sprintf("SCRAM-SHA-512=[name=%s,password=%s]", userName, password))...)
	s.start = func(t *testing.T) func() { return launch(t, s.open, "java", java("kafka.Kafka", settings)...) }
	s.topic = func(t *testing.T, name string, partitions int) (read string, write []string) {
		admin := must(kadm.NewOptClient(kgo.SeedBrokers(s.open)))(t)
		defer admin.Close()
		must(admin.CreateTopic(t.Context(), int32(partitions), 1, nil, name))(t)
		for i := range partitions {
			write = append(write, s.url(fmt.Sprint(name, "?partition=", i)))
		}
		return s.url(name), write
	}
	s.expire = func(t *testing.T, name string) {
		admin := must(kadm.NewOptClient(kgo.SeedBrokers(s.open)))(t)
		defer admin.Close()
		ends := must(admin.ListEndOffsets(t.Context(), name))(t)
		must(0, must(admin.DeleteRecords(t.Context(), ends.Offsets()))(t).Error())(t)
	}
	return s.run(t)
}
