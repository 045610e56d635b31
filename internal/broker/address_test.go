package broker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tiebeam/tiebeam/internal/broker"
)

func init() {
	broker.Register("mqtt", broker.Driver{Port: "1883", ReadOptions: []string{"idle", "until"}})
}

func TestParse(t *testing.T) {
	for url, want := range map[string]string{
		"mqtt://a/b": "mqtt://a/b [a:1883] b : false",
		"MQTTS://me:p%2Fw@rd@a,[::1]:7/x/#?idle=0": "MQTTS://a,[::1]:7/x/# [a:8883 [::1]:7] x/# me:p/w@rd true",
	} {
		a, err := broker.Parse(url, broker.Reading)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(a.Name, " ", a.Servers, " ", a.Topic, " ", a.User, ":", a.Password, " ", a.TLS != nil); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestMistakesShowNoPassword(t *testing.T) {
	for url, want := range map[string]string{
		"amqp://me:secret@a/b":            "no connector for amqp://",
		"mqtt://me:secret@a":              "expected mqtt://HOST:PORT/TOPIC",
		"mqtt://me:secret/x@a/b":          "%2F",
		"mqtt://me:secret?x@a/b":          "%3F",
		"mqtt://me:secret%@a/b":           "%25",
		"mqtt://me:secret@a:port/b":       "HOST:PORT",
		"mqtt://me:secret/b":              "HOST:PORT",
		"mqtt://a/b?password=secret":      `unknown option "password"`,
		"mqtt://a/b?password=x@secret":    "%40",
		"mqtt://me:secret@a/b?until=noon": "until must be stopped or end",
		"mqtt://me:secret@a/b?limit=0":    "limit must be",
		"mqtt://me:secret@a/b?ca=absent":  "absent",
	} {
		if _, err := broker.Parse(url, broker.Reading); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want %q", url, err, want)
		}
	}
}
