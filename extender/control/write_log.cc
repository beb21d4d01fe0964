#include "extender/control/write_log.h"

#include "extender/io/system/log.h"

namespace nodefit::control {
namespace {

metrics::Labels WithResult(metrics::Labels labels, const char* result) {
  labels.emplace_back("result", result);
  return labels;
}

}  // namespace

WriteLog::WriteLog(metrics::Registry& registry, const metrics::Family& family,
                   const metrics::Labels& labels, const char* complaint)
    : complaint_(complaint),
      written_(registry.counter(family, WithResult(labels, "written"))),
      conflicts_(registry.counter(family, WithResult(labels, "conflict"))),
      failed_(registry.counter(family, WithResult(labels, "failed"))) {}

kube::WriteResult WriteLog::Note(const absl::Status& status, absl::string_view subject) {
  const kube::WriteResult result = kube::ResultOf(status);
  if (result == kube::WriteResult::kCancelled) return result;
  if (result == kube::WriteResult::kConflict) {
    conflicts_.Increment();
    return result;
  }
  (status.ok() ? written_ : failed_).Increment();
  if (failures_.IsNewFailure(status))
    Log(LogLevel::kWarning, complaint_, {{"object", subject}, {"error", status.message()}});
  return result;
}

}  // namespace nodefit::control
