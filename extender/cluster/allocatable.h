#pragma once

// How much of each resource a node has for Pods, as the index holds it.

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"
#include "matcher/doc/value.h"
#include "matcher/index/snapshot.h"

namespace nodefit::cluster {

// An internal feature with an attribute for each resource in status.allocatable.
inline constexpr absl::string_view kAllocatableFeature = "Allocatable";

// A quantity as the scheduler counts it: rounded up to thousandths of a CPU, or to whole units of
// anything else. It is 0 for one that is negative or malformed.
int64_t AmountOf(absl::string_view resource, absl::string_view quantity);

// Nothing for a Node that reports no resource, as one in a file may not.
std::optional<matcher::FeatureDraft> AllocatableFeatureOf(const doc::Value& allocatable);

// False only if the node is known to have less than `amount`, even with no Pod on it.
bool MayHold(const matcher::Node& node, absl::string_view resource, int64_t amount);

}  // namespace nodefit::cluster
