package check

import (
	"encoding/json"
	"testing"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

func TestWhatPausesAnObject(t *testing.T) {
	for content, want := range map[string]bool{
		`{"spec":{"isPaused":true}}`:                                                  true,
		`{"spec":{"suspend":"disabled"}}`:                                             false,
		`{"metadata":{"annotations":{"paused":"False"}}}`:                             false,
		`{"metadata":{"annotations":{"auto-suspend-after":"30m"}}}`:                   false,
		`{"metadata":{"annotations":{"pauseRollout":"true"}}}`:                        true,
		`{"spec":{"paused":true}}`:                                                    true,
		`{"spec":{"suspend":true}}`:                                                   true,
		`{"spec":{"suspend":false}}`:                                                  false,
		`{"spec":{"pauseSeconds":30}}`:                                                false,
		`{"spec":{"pauseImage":"i:1"}}`:                                               false,
		`{"spec":{"unpaused":true}}`:                                                  false,
		`{"spec":{"suspend":"Enabled"}}`:                                              true,
		`{"metadata":{"annotations":{"cluster.x-k8s.io/paused":""}}}`:                 true,
		`{"metadata":{"labels":{"rabbitmq.com/pauseReconciliation":"true"}}}`:         true,
		`{"metadata":{"annotations":{"example.com/paused":"false"}}}`:                 false,
		`{"status":{"conditions":[{"type":"ReconciliationPaused","status":"True"}]}}`: true,
		`{"status":{"conditions":[{"type":"Paused","status":"False"}]}}`:              false,
	} {
		var object map[string]any
		if err := json.Unmarshal([]byte(content), &object); err != nil {
			t.Fatal(err)
		}
		if got := paused(store.NewObject(object)); got != want {
			t.Errorf("%s is paused: %v", content, got)
		}
	}
}
