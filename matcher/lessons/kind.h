#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "matcher/features/feature.h"
#include "matcher/needs/platform.h"

namespace nodefit::lessons {

// All that makes nodes *alike* for a program that crashes on some and runs on others.
struct Kind {
  // The features that Of() reads, in its order.
  static std::vector<std::string> Features();
  static Kind Of(absl::Span<const matcher::Feature* const> features);

  // The flags that it has and `other` lacks.
  std::vector<std::string> FlagsBeyond(const Kind& other) const;
  // The same in every replica and release.
  std::string Digest() const;

  auto operator<=>(const Kind& other) const = default;

  matcher::Platform platform;
  // The CPU's, sorted, and only those that a program can be built to need. Empty if not known.
  std::vector<std::string> flags;
  uint32_t page_size = 0;  // 0 if it is not known, or is the same on all of its platform.
};
using KindPtr = std::shared_ptr<const Kind>;

}  // namespace nodefit::lessons
