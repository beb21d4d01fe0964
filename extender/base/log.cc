#include "extender/base/log.h"

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <string>
#include <thread>

#include "absl/time/clock.h"
#include "matcher/doc/json.h"
#include "matcher/doc/text.h"

namespace nodefit {
namespace {

constexpr std::array<absl::string_view, 4> kLevelNames = {"debug", "info", "warning", "error"};

std::string JsonLine(LogLevel level, absl::string_view message,
                     std::initializer_list<LogField> fields) {
  std::string line = absl::StrCat(
      R"({"time":")", absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::Now(), absl::UTCTimeZone()),
      R"(","level":")", kLevelNames[static_cast<size_t>(level)], R"(","msg":)");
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
    std::thread([this] { WriteForever(); }).detach();
  }

  LogLevel least() const { return least_; }

  void Add(const std::string& line) {
    constexpr size_t kMaxWaitingBytes = size_t{4} << 20;
    const std::lock_guard lock(mutex_);
    if (waiting_.size() > kMaxWaitingBytes) {
      ++dropped_;
      return;
    }
    waiting_ += line;
    changed_.notify_all();
  }

  void Flush() {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, std::chrono::seconds(1), [&] { return waiting_.empty() && !writing_; });
  }

 private:
  void WriteForever() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [&] { return !waiting_.empty(); });
      std::string lines = std::exchange(waiting_, {});
      if (const size_t dropped = std::exchange(dropped_, 0); dropped != 0) {
        lines += JsonLine(LogLevel::kWarning, "log lines were dropped", {{"count", dropped}});
      }
      writing_ = true;
      lock.unlock();
      std::fwrite(lines.data(), 1, lines.size(), stderr);
      lock.lock();
      writing_ = false;
      changed_.notify_all();
    }
  }

  const LogLevel least_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::string waiting_;
  size_t dropped_ = 0;
  bool writing_ = false;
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
    absl::StrAppend(&line, "; ", field.key, ": ", doc::Printable(field.value.Piece(), 1000));
  }
  std::fprintf(stderr, "%s\n", line.c_str());
}

void StartServiceLog(LogLevel least) { service_log = new ServiceLog(least); }

void FlushLog() {
  if (ServiceLog* log = service_log.load()) log->Flush();
}

}  // namespace nodefit
