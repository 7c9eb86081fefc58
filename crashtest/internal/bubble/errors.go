package bubble

import (
	"context"
	"reflect"
	"runtime"
	"strings"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// HandleError sleeps until a millisecond after the last error of the whole process. Each bubble turns the clock back,
// so that could be a day, in the next bubble or outside any. So errors in a bubble pass that handler by. The list has no
// lock, which leaves only this moment to change it.
func init() {
	for i, handle := range utilruntime.ErrorHandlers {
		if strings.Contains(runtime.FuncForPC(reflect.ValueOf(handle).Pointer()).Name(), "backoffError") {
			utilruntime.ErrorHandlers[i] = func(ctx context.Context, err error, message string, keysAndValues ...any) {
				if Current() == "" {
					handle(ctx, err, message, keysAndValues...)
				}
			}
		}
	}
}
