// Package fault names what can go wrong in a run, finds the places where it could, and says when it does.
package fault

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Kind is a kind of fault, and its name in a token.
type Kind string

// A point is a write or side effect of the operator, or a step. Each place counts from 1 within its run.
const (
	CrashBefore  Kind = "crash-before"  // At: a point
	CrashAfter   Kind = "crash-after"   // At: a point
	FailedWrite  Kind = "fail"          // At: a point
	LostReply    Kind = "lose-reply"    // At: a point
	StaleRestart Kind = "stale-restart" // At: a point; N: changes missed; Of: a kind
	StaleRead    Kind = "stale"         // At: a change; N: passes that read stale
	OtherOrder   Kind = "order"         // At: a choice; N: the place in the queue to take
	Slowness     Kind = "slow"          // At: a controller, which then always goes last
	Switch       Kind = "switch"        // At: a pass; N: the call that waits; Of: the item that runs first
	EarlyStep    Kind = "early-step"    // At: a moment
	EarlyDelete  Kind = "early-delete"  // At: a moment, at which all steps up to a deletion land
	EarlySteps   Kind = "early-steps"   // At: a moment, at which all steps land that lead to a state that is stuck
	Outage       Kind = "outage"        // At: a point
	Behind       Kind = "behind"        // At: a change
	LastingError Kind = "keep-failing"  // At: a point
)

// Class is a set of kinds that are counted and skipped together. Its bits are those of crashtest.Faults.
type Class uint

// The classes.
const (
	Crashes Class = 1 << iota
	FailedWrites
	LostReplies
	StaleReads
	StaleRestarts
	Orders
	Pairs
	Interleavings
	StepTiming
	LongOutages
	LastingErrors

	// Reshaping holds the classes that change which states a correct operator gets to see.
	Reshaping = Interleavings | StepTiming | LongOutages | LastingErrors
	All       = LastingErrors<<1 - 1
)

// String lists the set in words.
func (c Class) String() string {
	var names []string
	for i, name := range []string{
		"crashes", "failed writes", "lost replies", "stale reads", "stale restarts", "orders", "pairs",
		"interleavings", "step timing", "long outages", "lasting errors",
	} {
		if c&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	if names == nil {
		return "none"
	}
	return strings.Join(names, ", ")
}

// Class returns 0 for a kind that does not exist.
func (k Kind) Class() Class {
	switch k {
	case CrashBefore, CrashAfter:
		return Crashes
	case FailedWrite:
		return FailedWrites
	case LostReply:
		return LostReplies
	case StaleRestart:
		return StaleRestarts
	case StaleRead:
		return StaleReads
	case OtherOrder, Slowness:
		return Orders
	case Switch:
		return Interleavings
	case EarlyStep, EarlyDelete, EarlySteps:
		return StepTiming
	case Outage, Behind:
		return LongOutages
	case LastingError:
		return LastingErrors
	}
	return 0
}

// AtPoint reports whether the kind strikes a write, a side effect or a step.
func (k Kind) AtPoint() bool {
	return k.Class()&(Crashes|FailedWrites|LostReplies|StaleRestarts|LastingErrors) != 0 || k == Outage
}

// Fault is one departure from the clean run. The zero value is none.
type Fault struct {
	Kind  Kind
	At, N int
	Of    string
}

// Schedule decides a run completely.
type Schedule []Fault

// Classes returns the classes of the schedule's faults.
func (s Schedule) Classes() (classes Class) {
	for _, f := range s {
		classes |= f.Kind.Class()
	}
	return classes
}

// With returns a copy with one more fault.
func (s Schedule) With(f Fault) Schedule { return append(slices.Clip(s), f) }

// Token is what repeats a run.
type Token struct {
	Schedule Schedule
	// Serial is set if the operator's passes were kept from overlapping.
	Serial bool
}

const cleanToken, serialPrefix = "clean", "serial,"

func (t Token) String() string {
	parts := make([]string, len(t.Schedule))
	for i, f := range t.Schedule {
		parts[i] = f.String()
	}
	text := strings.Join(parts, ",")
	if text == "" {
		text = cleanToken
	}
	if t.Serial {
		return serialPrefix + text
	}
	return text
}

func (f Fault) String() string {
	text := fmt.Sprintf("%s:%d", f.Kind, f.At)
	if f.N > 0 {
		text += ":" + strconv.Itoa(f.N)
	}
	if f.Of != "" {
		text += ":" + f.Of
	}
	return text
}

// ParseToken is the reverse of [Token.String].
func ParseToken(text string) (t Token, _ error) {
	if text, t.Serial = strings.CutPrefix(text, serialPrefix); text == cleanToken {
		return t, nil
	}
	for part := range strings.SplitSeq(text, ",") {
		words := append(strings.Split(part, ":"), "", "", "")
		f := Fault{Kind: Kind(words[0]), Of: words[3]}
		// A number that does not parse stays 0, which the checks below refuse.
		f.At, _ = strconv.Atoi(words[1])
		f.N, _ = strconv.Atoi(words[2])
		named := f.Kind == StaleRestart || f.Kind == Switch
		counted := named || f.Kind == StaleRead || f.Kind == OtherOrder
		if f.Kind.Class() == 0 || f.At < 1 || counted != (f.N > 0) || named != (f.Of != "") || f.String() != part {
			return t, fmt.Errorf("%q is no fault", part)
		}
		t.Schedule = append(t.Schedule, f)
	}
	return t, nil
}
