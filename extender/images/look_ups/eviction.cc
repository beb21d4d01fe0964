#include "extender/images/look_ups/eviction.h"

#include <algorithm>
#include <tuple>

namespace nodefit::images {

std::vector<std::string> ChooseEvictions(const Entries& entries, absl::Duration refresh_interval,
                                         absl::Time now) {
  size_t spec_bytes = 0;
  size_t specs = 0;
  size_t results = 0;  // A long queue must not push the results out that Pods are being woken for.
  for (const auto& [name, entry] : entries) {
    spec_bytes += entry->bytes();
    specs += entry->known.spec_bytes != 0 ? 1 : 0;
    results += entry->record.has_finished() ? 1 : 0;
  }
  if (results <= kMaxEntries && specs <= kMaxSpecs && spec_bytes <= kMaxSpecBytes) return {};
  struct Candidate {
    const Entry* entry;
    size_t bytes;
    size_t bytes_in_use;
    absl::Time used;
  };
  std::vector<Candidate> candidates;
  for (const auto& [name, entry] : entries) {
    if (entry->under_way() || entry->retrying()) continue;
    const size_t bytes = entry->bytes();
    const bool in_use = entry->record.InUse(refresh_interval, now);
    candidates.push_back({entry.get(), bytes, in_use ? bytes : 0, entry->record.last_used()});
  }
  // Small specs cannot pass the limit on bytes by themselves, so their size does not count.
  static constexpr size_t kSmall = kMaxSpecBytes / kMaxSpecs;
  const auto rank = [](const Candidate& each) {
    return std::tuple(each.bytes_in_use != 0, kMaxSpecBytes - std::max(each.bytes_in_use, kSmall),
                      each.used);
  };
  std::sort(candidates.begin(), candidates.end(),
            [&](const Candidate& a, const Candidate& b) { return rank(a) < rank(b); });
  std::vector<std::string> evicted;
  for (const Candidate& each : candidates) {
    // Large specs that are being refreshed may keep the total over the limit.
    const bool large = each.bytes > kSmall;
    const bool has_spec = each.entry->known.spec_bytes != 0;
    const bool makes_room = results > kMaxEntries || (has_spec && specs > kMaxSpecs) ||
                            (large && spec_bytes > kMaxSpecBytes);
    if (!makes_room) continue;
    spec_bytes -= each.bytes;
    specs -= has_spec ? 1 : 0;
    --results;
    evicted.push_back(each.entry->name);
  }
  return evicted;
}

}  // namespace nodefit::images
