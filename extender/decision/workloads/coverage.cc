#include "extender/decision/workloads/coverage.h"

#include <algorithm>

namespace nodefit::workloads {

Coverage CoverageOf(const decision::PodImage& image, const decision::PodNeeds& needs) {
  if (image.is_unknown()) return Coverage::kFailed;
  bool has_spec = false;
  image.ForEachSpec([&](const matcher::Program& /*spec*/) { has_spec = true; });
  if (has_spec) return Coverage::kSpec;
  if (image.skipped()) return Coverage::kSkipped;
  if (image.examination.state == decision::Examination::State::kDone) return Coverage::kExamined;
  Coverage best = Coverage::kNone;
  for (const matcher::Need& need : needs.needs) {
    // A lesson says where an image fails, and nothing of how well it is known.
    if (need.image != image.name || need.origin == matcher::Origin::kLearned) continue;
    best = std::max(best, need.origin == matcher::Origin::kPlatform ? Coverage::kPlatform
                                                                    : Coverage::kInferred);
  }
  return best;
}

}  // namespace nodefit::workloads
