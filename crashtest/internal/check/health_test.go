package check

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// conditions reads words such as "Ready=True", "Ready=True:Reason" (which also has a time) and "Ready=True@2".
func conditions(words string) (list []any) {
	for word := range strings.FieldsSeq(words) {
		word, stamp, _ := strings.Cut(word, "@")
		word, reason, _ := strings.Cut(word, ":")
		name, status, _ := strings.Cut(word, "=")
		c := map[string]any{"type": name, "status": status}
		if reason != "" {
			c["reason"], c["lastTransitionTime"] = reason, "2030-01-01T00:00:00Z"
		}
		if stamp != "" {
			c["observedGeneration"] = int64(stamp[0] - '0')
		}
		list = append(list, c)
	}
	return list
}

// watched returns a Health that follows one Widget at generation 2, and a way to set its conditions.
func watched(t *testing.T) (*Health, func(string) *cluster.Change) {
	c := newCluster(t)
	request, _ := send(t, c, store.Create, "a", "", "")
	send(t, c, store.Patch, "a", "", `{"spec":{}}`)
	h := NewHealth(c, time.Minute)
	h.Read("pass", types.NamespacedName{Namespace: request.Namespace, Name: request.Name}, request.Key())
	return h, func(words string) *cluster.Change {
		body, _ := json.Marshal(map[string]any{"status": map[string]any{"conditions": conditions(words)}})
		_, change := send(t, c, store.Patch, "a", "status", string(body))
		return change
	}
}

var errDown = errors.New("down")

func unexcused(store.Key) bool { return false }

func TestWhichConditionsShowAFailure(t *testing.T) {
	for _, c := range []struct {
		fine, failing string
		hidden        bool
	}{
		{"Ready=True", "Ready=True@2", true},
		{"Ready=True", "Ready=True@1", false},
		{"Ready=True", "Ready=False", false},
		{"Ready=True", "Ready=Unknown", false},
		{"", "", false},
		{"Available=True", "Available=True", true},
		{"Provisioned=True", "Provisioned=True", true},
		{"Paused=True Progressing=True", "Paused=True Progressing=True", false},
		{"Ready=False Available=True", "Ready=False Available=True", false},
		{"Ready=True", "Ready=True Degraded=True", false},
		{"Ready=True", "Ready=True ReconcileError=True", false},
		{"Ready=True", "Ready=True Degraded=False", true},
		{"Ready=True", "Ready=True CredentialsMissing=True", false},
		{"Ready=True Synced=False", "Ready=True Synced=False", false},
		{"Ready=True Synced=True", "Ready=True Synced=False", false},
		{"Ready=True Paused=False", "Ready=True Paused=False", true},
		{"Ready=True Progressing=False", "Ready=True Progressing=True", false},
		{"Ready=True Progressing=True", "Ready=True Progressing=True", true},
		{"Ready=True ErrorPagesReady=True", "Ready=True ErrorPagesReady=True", true},
		{"Ready=True NotificationsReady=True", "Ready=True NotificationsReady=True", true},
		{"Ready=True FailoverReady=True", "Ready=True FailoverReady=True", true},
	} {
		h, set := watched(t)
		set(c.fine)
		h.PassEnded("pass", nil, false, unexcused)
		set(c.failing)
		h.PassEnded("pass", errDown, true, unexcused)
		if findings := h.Settled(); (len(findings) > 0) != c.hidden {
			t.Errorf("%+v: got %d findings", c, len(findings))
		}
	}
}

func TestHowLongAFailureMayHide(t *testing.T) {
	// A pass ends every 30 seconds: x fails, e fails with an excuse, o succeeds, and s is a stand-in's write.
	for passes, want := range map[string]bool{"xx": false, "xxx": true, "xxoxx": false, "xxexx": false, "xoxxx": true, "sxxx": false} {
		synctest.Test(t, func(t *testing.T) {
			h, set := watched(t)
			ready, found := set("Ready=True"), false
			for _, pass := range passes {
				if pass == 's' {
					h.StandInWrote(*ready)
				}
				err := map[rune]error{'x': errDown, 'e': errDown}[pass]
				found = h.PassEnded("pass", err, false, func(store.Key) bool { return pass == 'e' }) != nil || found
				time.Sleep(30 * time.Second)
			}
			if found != want {
				t.Errorf("%s: a finding is %t", passes, found)
			}
		})
	}
}

func TestAFailedReplyAfterALongVisibleFailureHidesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, set := watched(t)
		for _, ready := range []string{"False", "False", "False", "True", "True"} {
			set("Ready=" + ready)
			if f := h.PassEnded("pass", errDown, false, unexcused); f != nil {
				t.Fatal(f.Detail)
			}
			time.Sleep(time.Hour)
		}
	})
}
