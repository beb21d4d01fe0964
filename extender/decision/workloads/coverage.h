#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "extender/decision/needs/pod_needs.h"

namespace nodefit::workloads {

// How thoroughly an image is checked, from the least to the most.
enum class Coverage : uint8_t { kFailed, kSkipped, kNone, kPlatform, kInferred, kExamined, kSpec };

// For JSON output and metric labels, in the order of the enum.
inline constexpr auto kCoverageNames =
    std::to_array({"failed", "skipped", "none", "platform", "inferred", "examined", "spec"});

inline const char* NameOf(Coverage coverage) {
  return kCoverageNames[static_cast<size_t>(coverage)];
}

// REQUIRES: `image` is one of those in `needs`, and its look-up has ended.
Coverage CoverageOf(const decision::PodImage& image, const decision::PodNeeds& needs);

}  // namespace nodefit::workloads
