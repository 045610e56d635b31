package broker

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Address is a parsed URL: scheme://user:password@host:port,host:port/topic?options.
type Address struct {
	Driver
	// Name is the URL without credentials and options. Only this may be shown.
	Name           string
	Scheme         string // that of the driver
	Servers        []string
	Topic          string
	User, Password string
	TLS            *tls.Config // nil for none
	Options        url.Values

	// FromNow skips what the topic holds at the start, and UntilEnd reads only that.
	FromNow, UntilEnd bool
	// Limit, if not 0, is the number of messages to read.
	Limit int64
	// IdleAfter is how long a record waits for partitions that have nothing.
	IdleAfter time.Duration
}

// Use is what an address is for.
type Use bool

// The uses.
const (
	Reading Use = false
	Writing Use = true
)

var (
	scheme      = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+]+)://`)
	credentials = regexp.MustCompile(`://.*@`)
	password    = regexp.MustCompile(`:[^\s:/]+@`)
	wordForPort = regexp.MustCompile(`^(\w+://[^/:\[]*):[^/,]*[^\d/,][^/,]*`) // a password without its @host
	anyOptions  = []string{"tls", "ca", "cert", "key", "password-file"}
)

// IsURL tells a URL from the path of a file.
func IsURL(location string) bool { return scheme.MatchString(location) }

// Name returns what may be shown of a location, however malformed.
func Name(location string) string {
	if !IsURL(location) {
		return location
	}
	if before, after, _ := strings.Cut(location, "?"); strings.Contains(after, "@") {
		// Either a password or an option has the wrong sign in it, so nothing is safe to show.
		return scheme.FindString(before) + "…"
	}
	name, _, _ := strings.Cut(credentials.ReplaceAllString(location, "://"), "?")
	return wordForPort.ReplaceAllString(name, "$1:…")
}

// Redact hides what may be a password in a text, such as a mistyped URL that was taken for a file.
func Redact(text string) string { return password.ReplaceAllString(text, ":…@") }

// Require returns location, and panics if that is not a valid URL of the scheme.
func Require(scheme, location string, use Use) string {
	if !IsURL(location) || !strings.HasPrefix(strings.ToLower(location), scheme) {
		panic(fmt.Errorf("expected a URL such as %s://HOST:PORT/TOPIC", scheme))
	}
	_, err := ParseOffline(location) // a replay has no need of a reader's certificates
	if use == Writing {
		_, err = Parse(location, use)
	}
	if err != nil {
		panic(err)
	}
	return location
}

// Parse checks a URL and reads the files that it names. Its errors hold no credentials.
func Parse(location string, use Use) (*Address, error) {
	a := &Address{Name: Name(location)}
	if err := a.parse(location, use); err != nil {
		return nil, fmt.Errorf("%s: %w", a.Name, err)
	}
	return a, nil
}

// parse works by hand, since net/url takes neither several servers nor MQTT's #,
// and quotes the password in its errors.
func (a *Address) parse(location string, use Use) (err error) {
	protocol, rest, _ := strings.Cut(location, "://")
	protocol = strings.ToLower(protocol)
	secure := protocol == "mqtts"
	if secure {
		protocol = "mqtt"
	}
	a.Scheme = protocol
	var known bool
	if a.Driver, known = drivers[protocol]; !known {
		return fmt.Errorf("no connector for %s:// is linked in; there are [%s]", protocol, strings.Join(slices.Sorted(maps.Keys(drivers)), " "))
	}
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		user, password, _ := strings.Cut(rest[:at], ":")
		var userErr error
		a.User, userErr = url.PathUnescape(user)
		if a.Password, err = url.PathUnescape(password); err != nil || userErr != nil || strings.ContainsAny(rest[:at], "/?") {
			return errors.New("write % as %25 and / or ? as %2F or %3F in the credentials, and @ as %40 after them")
		}
		rest = rest[at+1:]
	}
	rest, query, _ := strings.Cut(rest, "?")
	servers, topic, _ := strings.Cut(rest, "/")
	if a.Topic, err = url.PathUnescape(topic); err != nil || servers == "" || topic == "" {
		return fmt.Errorf("expected %s://HOST:PORT/TOPIC", protocol)
	}
	if a.Options, err = url.ParseQuery(query); err != nil {
		return errors.New("expected ?name=value&name=value after the topic")
	}
	if err := errors.Join(a.checkOptions(use), a.readLimits(), a.readPassword(), a.readTLS(secure)); err != nil {
		return err
	}
	if protocol == "mqtt" && a.TLS != nil {
		a.Port = "8883"
	}
	for server := range strings.SplitSeq(servers, ",") {
		host, port, err := net.SplitHostPort(server)
		if err != nil {
			host, port = strings.Trim(server, "[]"), a.Port
		}
		if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" {
			return errors.New("a server must be HOST or HOST:PORT")
		}
		a.Servers = append(a.Servers, net.JoinHostPort(host, port))
	}
	return nil
}

func (a *Address) checkOptions(use Use) error {
	allowed := slices.Concat(a.ReadOptions, []string{"limit"}, anyOptions)
	if use == Writing {
		allowed = slices.Concat(a.WriteOptions, anyOptions)
	}
	for _, name := range slices.Sorted(maps.Keys(a.Options)) {
		if !slices.Contains(allowed, name) {
			return fmt.Errorf("unknown option %q: choose from %s", name, strings.Join(allowed, ", "))
		}
	}
	return nil
}

// Choice returns an option that must be one of choices, of which the first is the default.
func (a *Address) Choice(name string, choices ...string) (string, error) {
	value := cmp.Or(strings.ToLower(a.Options.Get(name)), choices[0])
	if !slices.Contains(choices, value) {
		return "", fmt.Errorf("%s must be %s", name, strings.Join(choices, " or "))
	}
	return value, nil
}

func (a *Address) readLimits() (err error) {
	if a.IdleAfter, err = time.ParseDuration(cmp.Or(a.Options.Get("idle"), "5s")); err != nil || a.IdleAfter < 0 {
		return errors.New("idle must be a duration such as 5s, or 0 to wait for ever")
	}
	if a.Options.Has("limit") {
		if a.Limit, err = strconv.ParseInt(a.Options.Get("limit"), 10, 64); err != nil || a.Limit < 1 {
			return errors.New("limit must be a number of messages, from 1")
		}
	}
	from, fromErr := a.Choice("from", "start", "now")
	until, err := a.Choice("until", "stopped", "end")
	a.FromNow, a.UntilEnd = from == "now", until == "end"
	return errors.Join(fromErr, err)
}

func (a *Address) readPassword() error {
	if !a.Options.Has("password-file") {
		return nil
	}
	content, err := os.ReadFile(a.Options.Get("password-file"))
	a.Password = strings.TrimRight(string(content), "\r\n")
	return err
}

func (a *Address) readTLS(secure bool) error {
	ca, cert := a.Options.Get("ca"), a.Options.Get("cert")
	on, err := a.Choice("tls", "false", "true")
	if err != nil || !secure && on == "false" && ca == "" && cert == "" && !a.Options.Has("key") {
		return err
	}
	a.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	if ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			return err
		}
		if a.TLS.RootCAs = x509.NewCertPool(); !a.TLS.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("%s holds no PEM certificate", ca)
		}
	}
	if cert != "" || a.Options.Has("key") {
		pair, err := tls.LoadX509KeyPair(cert, cmp.Or(a.Options.Get("key"), cert))
		if err != nil {
			return fmt.Errorf("cert and key: %w", err)
		}
		a.TLS.Certificates = []tls.Certificate{pair}
	}
	return nil
}
