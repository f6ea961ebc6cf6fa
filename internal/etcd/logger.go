package etcd

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-logr/logr"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// newLogger shows etcd's warnings at verbosity 2. It reports to giveUp whatever
// would make etcd exit or panic, which it does on any failed write.
func newLogger(log logr.Logger, giveUp func(error)) *zap.Logger {
	core := zapcore.NewNopCore()
	if log = log.V(2).WithName("etcd"); log.Enabled() {
		core = zapcore.NewCore(zapcore.NewConsoleEncoder(zapcore.EncoderConfig{MessageKey: "msg"}), zapcore.AddSync(lineLog{log}), zap.WarnLevel)
	}
	return zap.New(core, zap.WithFatalHook(parker(giveUp)), zap.WithPanicHook(parker(giveUp)))
}

type lineLog struct{ log logr.Logger }

func (l lineLog) Write(line []byte) (int, error) {
	l.log.Info(strings.TrimSpace(string(line)))
	return len(line), nil
}

type parker func(error)

// OnWrite never returns, and runs no deferred call: either could acknowledge the write that failed.
func (report parker) OnWrite(entry *zapcore.CheckedEntry, fields []zapcore.Field) {
	err := errors.New(entry.Message)
	for _, field := range fields {
		if cause, ok := field.Interface.(error); ok {
			err = fmt.Errorf("%s: %w", entry.Message, cause)
		}
	}
	report(err)
	select {}
}
