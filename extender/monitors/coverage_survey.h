#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>

#include "absl/time/time.h"
#include "extender/control/controller.h"
#include "extender/decision/workloads/shapes.h"
#include "matcher/base/mutex.h"

namespace nodefit::monitors {

// Lists all Pods once in each `coverageInterval`, and reports how well their images are checked.
class CoverageSurvey : public control::Controller {
 public:
  explicit CoverageSurvey(const control::Context& context);

 private:
  struct Counts {
    std::map<std::string, size_t> pods;  // By the value of the label.
    std::map<std::string, size_t> images;
  };

  absl::Duration Reconcile() override;
  // Ends the survey that is under way.
  void Report(Counts counts);
  bool ListPods(const cluster::View& view);
  // Nothing while a look-up is pending.
  std::optional<Counts> Count(const cluster::View& view);

  const control::Context context_;
  Mutex mutex_;
  Counts counts_ ABSL_GUARDED_BY(mutex_);

  // Only Reconcile() uses these.
  const absl::Time started_;
  absl::Time last_list_ = absl::InfinitePast();
  absl::Time next_count_ = absl::InfinitePast();
  std::optional<workloads::Shapes> listed_;  // The Pods of a survey that is under way.
};

}  // namespace nodefit::monitors
