package relay_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/status/relay"
)

// Stamps are stored in users' clusters and read by other versions of the
// library, so these strings may never change.
func TestTheStampFormatIsFixed(t *testing.T) {
	for golden, origin := range map[string]*metav1.ObjectMeta{
		`{"namespace":"shop","name":"web","uid":"6f1c","generation":7}`: {Namespace: "shop", Name: "web", UID: "6f1c", Generation: 7},
		`{"name":"global","uid":"09ab","generation":9007199254740993}`:  {Name: "global", UID: "09ab", Generation: 1<<53 + 1},
	} {
		downstream := &metav1.ObjectMeta{}
		relay.Stamp(origin, downstream)
		if diff := cmp.Diff(map[string]string{"statusguard.github.io/origin": golden}, downstream.Annotations); diff != "" {
			t.Errorf("annotations (-want +got):\n%s", diff)
		}
		want := relay.Origin{Namespace: origin.Namespace, Name: origin.Name, UID: origin.UID, Generation: origin.Generation}
		if got, ok := relay.OriginOf(downstream); !ok || got != want {
			t.Errorf("%s reads as %+v, %v", golden, got, ok)
		}
	}
}

func TestTheStampFormatWithAKindIsFixed(t *testing.T) {
	for golden, kind := range map[string]metav1.TypeMeta{
		`{"namespace":"shop","name":"web","uid":"6f1c","generation":7,"kind":"Widget.example.com"}`: {APIVersion: "example.com/v1", Kind: "Widget"},
		`{"namespace":"shop","name":"web","uid":"6f1c","generation":7,"kind":"Service"}`:            {APIVersion: "v1", Kind: "Service"},
	} {
		origin := &metav1.PartialObjectMetadata{TypeMeta: kind, ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "6f1c", Generation: 7}}
		downstream := &metav1.ObjectMeta{}
		for _, origin := range []metav1.Object{origin, &origin.ObjectMeta} { // one that has lost its TypeMeta changes nothing
			relay.Stamp(origin, downstream)
			if diff := cmp.Diff(map[string]string{"statusguard.github.io/origin": golden}, downstream.Annotations); diff != "" {
				t.Errorf("annotations (-want +got):\n%s", diff)
			}
		}
		want := relay.Origin{Namespace: "shop", Name: "web", UID: "6f1c", Generation: 7, GroupKind: kind.GroupVersionKind().GroupKind().String()}
		if got, ok := relay.OriginOf(downstream); !ok || got != want {
			t.Errorf("%s reads as %+v, %v", golden, got, ok)
		}
	}
}

func TestOriginOfIgnoresNewKeysAndRefusesOtherValues(t *testing.T) {
	for value, want := range map[string]bool{
		`{"name":"web","uid":"u","generation":1,"later":[]}`: true,
		`{"name":"web","uid":"u","generation":"1"}`:          false,
		`{"uid":"u"}`: false, `null`: false, `web`: false, ``: false,
	} {
		if _, ok := relay.OriginOf(&metav1.ObjectMeta{Annotations: map[string]string{relay.OriginAnnotation: value}}); ok != want {
			t.Errorf("%q: readable is %v, want %v", value, ok, want)
		}
	}
}

func TestEditsLeaveMapsSharedWithTheOriginAlone(t *testing.T) {
	origin := &metav1.ObjectMeta{
		Name: "web", UID: "here",
		Labels: map[string]string{"uid": "here", "app": "web"}, Annotations: map[string]string{relay.OriginAnnotation: "upstream"},
	}
	before, downstream := origin.DeepCopy(), &metav1.ObjectMeta{Labels: origin.Labels, Annotations: origin.Annotations}
	relay.Stamp(origin, downstream)
	relay.RewriteUIDLabels(downstream, origin, downstream)
	if diff := cmp.Diff(before, origin); diff != "" {
		t.Errorf("the origin changed:\n%s", diff)
	}
	if diff := cmp.Diff(map[string]string{"app": "web"}, downstream.Labels); diff != "" {
		t.Errorf("a copy with no UID yet has the labels (-want +got):\n%s", diff)
	}
}
