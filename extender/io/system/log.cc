#include "extender/io/system/log.h"

#include <array>
#include <atomic>
#include <cstdio>
#include <string>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "extender/io/system/inbox.h"
#include "extender/io/system/loop.h"
#include "extender/io/system/pacing.h"
#include "matcher/base/text.h"
#include "matcher/base/timestamp.h"
#include "matcher/doc/json.h"

namespace nodefit {
namespace {

constexpr std::array<absl::string_view, 4> kLevelNames = {"debug", "info", "warning", "error"};

std::string JsonLine(LogLevel level, absl::string_view message,
                     std::initializer_list<LogField> fields) {
  std::string line = absl::StrCat(R"({"time":")", Timestamp(absl::Now(), 3), R"(","level":")",
                                  kLevelNames[static_cast<size_t>(level)], R"(","msg":)");
  line += doc::ToJson(doc::Value::String(message));
  for (const LogField& field : fields) {
    absl::StrAppend(&line, ",\"", field.key, "\":");
    line += doc::ToJson(doc::Value::String(field.value.Piece()));
  }
  return line + "}\n";
}

class ServiceLog {
 public:
  explicit ServiceLog(LogLevel least) : least_(least) {
    writer_.Start([this] {
      WriteWaiting();
      return absl::InfiniteDuration();
    });
  }

  LogLevel least() const { return least_; }

  void Add(std::string line) {
    constexpr size_t kMaxUnwrittenBytes = size_t{4} << 20;
    if (unwritten_bytes_ > kMaxUnwrittenBytes) {
      ++dropped_;
      return;
    }
    unwritten_bytes_ += line.size();
    waiting_.Post(std::move(line));
    writer_.Nudge();
  }

  void Flush() const {
    const absl::Time end = SteadyNow() + absl::Seconds(1);
    while (unwritten_bytes_ != 0 && SteadyNow() < end) absl::SleepFor(absl::Milliseconds(1));
  }

 private:
  void WriteWaiting() {
    std::string lines = absl::StrJoin(waiting_.TakeAll(), "");
    const size_t taken = lines.size();
    if (const size_t dropped = dropped_.exchange(0); dropped != 0) {
      lines += JsonLine(LogLevel::kWarning, "log lines were dropped", {{"count", dropped}});
    }
    std::fwrite(lines.data(), 1, lines.size(), stderr);
    unwritten_bytes_ -= taken;
  }

  const LogLevel least_;
  Inbox<std::string> waiting_;
  std::atomic<size_t> unwritten_bytes_ = 0;
  std::atomic<size_t> dropped_ = 0;
  Loop writer_;
};

std::atomic<ServiceLog*> service_log = nullptr;

}  // namespace

void Log(LogLevel level, absl::string_view message, std::initializer_list<LogField> fields) {
  if (ServiceLog* log = service_log.load()) {
    if (level >= log->least()) log->Add(JsonLine(level, message, fields));
    return;
  }
  if (level < LogLevel::kWarning) return;
  std::string line =
      absl::StrCat("nodefit: ", kLevelNames[static_cast<size_t>(level)], ": ", message);
  for (const LogField& field : fields) {
    absl::StrAppend(&line, "; ", field.key, ": ", Printable(field.value.Piece(), 1000));
  }
  std::fprintf(stderr, "%s\n", line.c_str());
}

void StartServiceLog(LogLevel least) { service_log = new ServiceLog(least); }

void FlushLog() {
  if (ServiceLog* log = service_log.load()) log->Flush();
}

}  // namespace nodefit
