#pragma once

// The features that NFD and nodefit publish. Vendors add others.

#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"

namespace nodefit::matcher {

struct KnownFeature {
  enum class Shape : uint8_t { kFlags, kAttributes, kInstances };

  absl::string_view name;
  Shape shape;
  // The names of its elements or of an instance's attributes; empty if they are open-ended.
  std::vector<absl::string_view> elements;
};

const std::vector<KnownFeature>& KnownFeatures();
// Null for any other name.
const KnownFeature* FindKnownFeature(absl::string_view name);

}  // namespace nodefit::matcher
