package fault

import (
	"reflect"
	"testing"
)

func TestTokensKeepTheirMeaning(t *testing.T) {
	for text, want := range map[string]Token{
		"clean":                                {},
		"crash-after:1":                        {Schedule: Schedule{{Kind: CrashAfter, At: 1}}},
		"crash-before:2,fail:3":                {Schedule: Schedule{{Kind: CrashBefore, At: 2}, {Kind: FailedWrite, At: 3}}},
		"lose-reply:4,stale:12:3":              {Schedule: Schedule{{Kind: LostReply, At: 4}, {Kind: StaleRead, At: 12, N: 3}}},
		"stale-restart:2:1:Widget.example.com": {Schedule: Schedule{{Kind: StaleRestart, At: 2, N: 1, Of: "Widget.example.com"}}},
		"order:1:2,slow:2":                     {Schedule: Schedule{{Kind: OtherOrder, At: 1, N: 2}, {Kind: Slowness, At: 2}}},
		"switch:3:2:0.1,early-step:1":          {Schedule: Schedule{{Kind: Switch, At: 3, N: 2, Of: "0.1"}, {Kind: EarlyStep, At: 1}}},
		"outage:1,behind:2":                    {Schedule: Schedule{{Kind: Outage, At: 1}, {Kind: Behind, At: 2}}},
		"serial,keep-failing:1":                {Schedule: Schedule{{Kind: LastingError, At: 1}}, Serial: true},
		"serial,clean":                         {Serial: true},
	} {
		if got, err := ParseToken(text); err != nil || !reflect.DeepEqual(got, want) || want.String() != text {
			t.Errorf("%q parses as %#v (%v), and its token prints as %q", text, got, err, want)
		}
	}
}

func TestTokensThatNoRunPrintsAreRefused(t *testing.T) {
	for _, text := range []string{
		"", "serial,", "serial,serial,clean", "clean,fail:1", "fail:1,", " fail:1", "explode:1",
		"fail", "fail:0", "fail:-1", "fail:01", "fail:x", "fail:99999999999999999999", "fail:1:1", "fail:1::Widget",
		"stale:1", "stale:1:0", "stale:1:1:Widget", "order:1", "switch:1:2", "stale-restart:1:1", "stale-restart:1:1:Widget:more",
	} {
		if got, err := ParseToken(text); err == nil {
			t.Errorf("%q parses as %#v", text, got)
		}
	}
}

func TestSchedulesWithOneBeginningStayApart(t *testing.T) {
	base := make(Schedule, 1, 4)
	if a, b := base.With(Fault{At: 1}), base.With(Fault{At: 2}); a[1] == b[1] {
		t.Error("the second overwrote the first")
	}
}
