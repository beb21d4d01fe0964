#pragma once

#include <initializer_list>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace nodefit {

enum class LogLevel { kDebug, kInfo, kWarning, kError };

struct LogField {
  absl::string_view key;
  const absl::AlphaNum& value;
};

// Writes one line to standard error. `message` is a constant; what varies goes in `fields`.
// Thread-safe.
void Log(LogLevel level, absl::string_view message, std::initializer_list<LogField> fields = {});

// Until this is called, only warnings and errors are written, as plain text for a terminal.
// After it, lines are JSON objects written by a thread of their own, so that a stalled reader of
// the log cannot stall a caller; lines are dropped, and counted, if too many wait.
void StartServiceLog(LogLevel least);
// Waits briefly for the lines logged so far to be written.
void FlushLog();

}  // namespace nodefit
