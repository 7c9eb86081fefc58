package finalizer

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/fields"
)

func checkClient(c client.Client) error {
	if fields.IsNil(c) {
		return errors.New("the client is nil: give the manager's, from mgr.GetClient()")
	}
	return nil
}

func checkName(name string) error {
	if len(validation.IsQualifiedName(name)) > 0 {
		return fmt.Errorf(`%q is not a valid finalizer name: use a domain, a slash and up to 63 letters, digits, "-", "_" and ".", as in "example.com/cleanup"`, name)
	}
	return nil
}

// checkNewName also refuses a bare word, which could be anyone's, Kubernetes'
// own included. Names such as "finalizers.example.com" are too common to refuse.
func checkNewName(name string) error {
	if err := checkName(name); err != nil || strings.ContainsAny(name, "./") {
		return err
	}
	return fmt.Errorf(`the finalizer name %q has no domain: use "example.com/%s", and list the bare name in Options.OldNames if objects have it`, name, name)
}
