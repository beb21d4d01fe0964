#pragma once

#include "absl/status/status.h"
#include "extender/io/kube/write_result.h"
#include "extender/io/metrics/registry.h"
#include "extender/io/system/failure_monitor.h"

namespace nodefit::control {

// Counts one kind of write by its result, and logs its failure whenever the cause changes.
// Thread-safe.
class WriteLog {
 public:
  // `family` gets `labels` and the label `result`. `complaint` is the log's message.
  WriteLog(metrics::Registry& registry, const metrics::Family& family,
           const metrics::Labels& labels, const char* complaint);

  // `subject` says in the log what was written to.
  kube::WriteResult Note(const absl::Status& status, absl::string_view subject);

 private:
  const char* complaint_;
  metrics::Counter& written_;
  metrics::Counter& conflicts_;
  metrics::Counter& failed_;
  FailureMonitor failures_;
};

}  // namespace nodefit::control
