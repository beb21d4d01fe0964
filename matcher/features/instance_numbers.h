#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "matcher/features/feature.h"

namespace nodefit::matcher {

// Gives the same number to equal instances, such as one model of PCI device. No two nodes may list
// the same devices, and a spec is still tested only once against each model.
// Thread-compatible.
class InstanceNumbers {
 public:
  // No other instance ever has this number in this process. It is 0 for an instance that has not
  // been seen before, since most of those, such as veth devices, never come again.
  uint32_t Of(const Feature::Elements& instance);

 private:
  std::string text_;
  absl::flat_hash_map<std::string, uint32_t> number_of_text_;
  size_t text_bytes_ = 0;
  absl::flat_hash_set<size_t> hashes_seen_;
};

}  // namespace nodefit::matcher
