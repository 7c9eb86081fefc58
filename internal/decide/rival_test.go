package decide

import "testing"

func TestGuardGivesWayOnlyToWordingThatKeepsComingBack(t *testing.T) {
	const ours, theirs = "Ready=True/Satisfied@2", "Ready=True/Available@2"
	for why, c := range map[string]struct {
		rounds             int
		stored, next, want string
		ending             Ending
	}{
		"one edit by hand is undone":    {1, theirs, ours, ours, Succeeded},
		"a leftover update stands":      {2, theirs, ours, theirs, Succeeded},
		"but not over other news":       {2, theirs, "Ready=True/Other@2", "Ready=True/Other@2", Succeeded},
		"nor if it has another status":  {2, "Ready=False/Available@2", ours, ours, Succeeded},
		"nor over the cause of a fault": {2, theirs, ours, ours, Failed},
	} {
		in, next := input(c.stored, 2, c.ending), list(c.next)
		for range c.rounds {
			in.Rival, _ = in.Rival.After(&in.Stored.Conditions[0], &list(ours)[0])
		}
		if in.GiveWay(next); brief(next) != c.want {
			t.Errorf("%s: got %s", why, brief(next))
		}
	}
}
