package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

const formatText = "text"

type logFlags struct {
	format    string
	verbosity int
}

func (l *logFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&l.format, "log-format", formatText, "the format of the log on standard error: text, json")
	cmd.Flags().IntVarP(&l.verbosity, "verbosity", "v", 0, "log more: 1 adds each write to a member and the libraries' notes, 2 and up their details")
	_ = cmd.RegisterFlagCompletionFunc("log-format", completeWords(formatText, formatJSON)) // the flag exists
}

func (l *logFlags) check() error {
	if l.format != formatText && l.format != formatJSON {
		return fmt.Errorf("--log-format takes text or json, not %q", l.format)
	}
	if l.verbosity < 0 {
		return fmt.Errorf("--verbosity takes 0 or more, not %d", l.verbosity)
	}
	return nil
}

// start returns the log of a long-running command, and sends the libraries' logs to it, one level further down.
// Unless more is asked for, errors stop with hush or the end of ctx, since a shutdown makes every request in flight fail.
func (l logFlags) start(ctx context.Context, w io.Writer) (log logr.Logger, hush func()) {
	options := &slog.HandlerOptions{Level: slog.Level(-l.verbosity), ReplaceAttr: nameLevel}
	var lines slog.Handler = slog.NewTextHandler(w, options)
	if l.format == formatJSON {
		lines = slog.NewJSONHandler(w, options)
	}
	var hushed atomic.Bool
	log = logr.FromSlogHandler(hushable{lines, func() bool { return l.verbosity == 0 && (hushed.Load() || ctx.Err() != nil) }})
	libraries := log.V(1)
	klog.SetLoggerWithOptions(libraries, klog.ContextualLogger(true))
	ctrllog.SetLogger(libraries)
	slog.SetDefault(slog.New(logr.ToSlogHandler(libraries))) // and with it package log, which net/http uses
	demoteAbandonedRequests()
	return log, func() { hushed.Store(true) }
}

// demoteAbandonedRequests keeps the embedded API server from logging five errors whenever a client hangs up early.
// The library wraps their causes as text, so they are known by where they come from. A client that waits is told of any real failure.
var demoteAbandonedRequests = sync.OnceFunc(func() {
	usual := utilruntime.ErrorHandlers
	utilruntime.ErrorHandlers = []utilruntime.ErrorHandler{func(ctx context.Context, err error, message string, fields ...any) {
		if reportedWhileAnswering() {
			klog.Background().Info(message, append([]any{"err", err}, fields...)...)
			return
		}
		for _, handle := range usual {
			handle(ctx, err, message, fields...)
		}
	}}
})

func reportedWhileAnswering() bool {
	var callers [8]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])]) // from the handler's caller
	reporter, more := frames.Next()
	for more && strings.HasPrefix(reporter.Function, "k8s.io/apimachinery/pkg/util/runtime.") {
		reporter, more = frames.Next()
	}
	_, inServer, _ := strings.Cut(reporter.File, "k8s.io/apiserver") // an inlined closure is named after another package
	return strings.Contains(inServer, "/pkg/endpoints/handlers/") || strings.Contains(inServer, "/pkg/server/filters/")
}

// newServerLog is for a hub that a command runs on the side.
func newServerLog(w io.Writer, verbosity int) logr.Logger {
	log, _ := logFlags{verbosity: verbosity}.start(context.Background(), w)
	return log
}

// nameLevel keeps to the names that log collectors know. The first level below INFO would be DEBUG+3.
func nameLevel(groups []string, attr slog.Attr) slog.Attr {
	if level, is := attr.Value.Any().(slog.Level); is && len(groups) == 0 && attr.Key == slog.LevelKey && level < slog.LevelInfo {
		attr.Value = slog.StringValue(slog.LevelDebug.String())
	}
	return attr
}

// hushable drops errors while hushed says so.
type hushable struct {
	slog.Handler
	hushed func() bool
}

func (h hushable) Handle(ctx context.Context, record slog.Record) error {
	if record.Level >= slog.LevelError && h.hushed() {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}

func (h hushable) WithAttrs(attrs []slog.Attr) slog.Handler {
	return hushable{h.Handler.WithAttrs(attrs), h.hushed}
}

func (h hushable) WithGroup(name string) slog.Handler {
	return hushable{h.Handler.WithGroup(name), h.hushed}
}
