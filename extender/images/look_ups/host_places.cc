#include "extender/images/look_ups/host_places.h"

#include <algorithm>

namespace nodefit::images {

int64_t HostPlaces::Of(const std::string& host, int64_t most) const {
  const auto found = by_host_.find(host);
  return std::min(most, found != by_host_.end() ? found->second.count : kAtFirst);
}

void HostPlaces::NoteKeptUp(const std::string& host, int64_t most, absl::Time now) {
  Places& places = by_host_[host];
  if (now >= places.halved + kRest) places.count = std::min(most, places.count + 1);
}

void HostPlaces::NoteStrain(const std::string& host, int64_t most, absl::Time began,
                            absl::Time now) {
  // Pod authors choose the hosts. Forgetting costs only another 429.
  constexpr size_t kMaxHosts = 2000;
  if (by_host_.size() >= kMaxHosts) by_host_.clear();
  Places& places = by_host_[host];
  // The look-ups that were running at the last halving all tell of that one crowd.
  if (began > places.halved) places = {std::max(kLeast, std::min(most, places.count) / 2), now};
}

void HostPlaces::NoteIdle(const std::string& host, absl::Time now) {
  const auto found = by_host_.find(host);
  if (found != by_host_.end() && now >= found->second.halved + kRest) by_host_.erase(found);
}

}  // namespace nodefit::images
