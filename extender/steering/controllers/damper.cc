#include "extender/steering/controllers/damper.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "extender/cluster/steering_marks.h"

namespace nodefit::steering {

absl::Time Damper::Damp(const std::string& node, NodeChange& change, absl::Time now) {
  std::set<std::string> gains;
  for (const auto& [key, value] : change.labels) {
    if (!absl::StartsWith(key, cluster::kFitPrefix)) continue;
    if (value) {
      gains.emplace(cluster::HashInLabel(key));
    } else {
      losses_[node].hashes.emplace(cluster::HashInLabel(key));
      losses_[node].last_unfit = now;
    }
  }
  const auto found = losses_.find(node);
  if (found == losses_.end()) return absl::InfiniteFuture();
  Loss& loss = found->second;
  std::erase_if(gains, [&](const std::string& hash) { return !loss.hashes.contains(hash); });
  if (gains.empty()) {
    if (std::exchange(loss.fit_since, absl::InfiniteFuture()) != absl::InfiniteFuture())
      loss.last_unfit = now;
    return absl::InfiniteFuture();
  }
  loss.fit_since = std::min(loss.fit_since, now);
  if (now >= loss.fit_since + kSteadyAfter) return absl::InfiniteFuture();
  std::erase_if(change.labels, [&](const auto& label) {
    return gains.contains(std::string(cluster::HashInLabel(label.first)));
  });
  return loss.fit_since + kSteadyAfter;
}

void Damper::Tidy(absl::Time now) {
  std::erase_if(losses_, [now](const auto& each) {
    return now >= each.second.last_unfit + absl::Minutes(1);
  });
}

}  // namespace nodefit::steering
