package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/status"
)

// upstreamError comes from the user's code or the origin's cluster, so it says
// nothing of downstream even if it is a timeout.
type upstreamError struct{ error }

func (e upstreamError) Unwrap() error { return e.error }

// foreignError says that the copy's place is taken. Its text is public.
type foreignError string

func (e foreignError) Error() string { return string(e) }

// fail records an error on the relayed conditions. Its text stays out of them:
// it holds addresses, differs from one try to the next, and would bypass the
// guard's redactor.
func (l Link[O, D]) fail(ctx context.Context, origin O, target D, err error) (reconcile.Result, error) {
	switch {
	case errors.Is(ctx.Err(), context.Canceled), apierrors.IsConflict(err):
		// A shutdown or a lost race tells nothing about the copy.
	case errors.As(err, new(foreignError)):
		l.unknown(origin, ReasonForeign, err.Error())
		return reconcile.Result{}, status.Failure(ReasonForeign, err.Error(), nil)
	case unreachable(err):
		return l.unknown(origin, ReasonUnreachable, reportOutage(ctx, target, err)), nil
	default:
		l.unknown(origin, ReasonFailed, "could not relay "+describe(target))
	}
	return reconcile.Result{}, fmt.Errorf("relaying %s: %w", describe(target), explain(err))
}

// reportOutage logs the cause, and returns the public message.
func reportOutage(ctx context.Context, target client.Object, err error) string {
	log.FromContext(ctx).Error(err, "The downstream cluster is unreachable", "copy", client.ObjectKeyFromObject(target))
	return "the cluster of " + describe(target) + " is not answering; the operator's log has the cause"
}

// unreachable reports whether err is an outage rather than a refusal. A plain
// 500 is not: it is how a server that is up reports a broken webhook.
func unreachable(err error) bool {
	if errors.As(err, new(upstreamError)) {
		return false
	}
	var answer apierrors.APIStatus
	if errors.As(err, &answer) {
		code := answer.Status().Code
		return code > http.StatusInternalServerError || code == http.StatusTooManyRequests || apierrors.IsServerTimeout(err)
	}
	return errors.As(err, new(net.Error)) || errors.Is(err, io.ErrUnexpectedEOF) || utilnet.IsHTTP2ConnectionLost(err)
}

func explain(err error) error {
	if apierrors.IsForbidden(err) && !errors.As(err, new(upstreamError)) {
		return fmt.Errorf("%w (if RBAC is the cause: the downstream role needs get, create, patch and delete on the copy's kind)", err)
	}
	return err
}
