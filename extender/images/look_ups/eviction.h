#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "extender/images/look_ups/entry.h"

namespace nodefit::images {

// Images with a spec cannot take every place, or an ordinary image would be dropped as soon as it
// was looked up, and each of its Pods would wait for the registry.
inline constexpr size_t kMaxEntries = 11'000;
inline constexpr size_t kMaxSpecs = 10'000;
inline constexpr size_t kMaxSpecBytes = size_t{32} << 20;

// The names of the entries to drop so that those limits hold.
//
// Dropping a spec that is in use loses its last good result, so those go last. Among them room is
// made at the cost of the largest, so that one tenant's specs do not push out everybody's.
std::vector<std::string> ChooseEvictions(const Entries& entries, absl::Duration refresh_interval,
                                         absl::Time now);

}  // namespace nodefit::images
