#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "matcher/doc/value.h"
#include "matcher/lessons/kind.h"
#include "matcher/needs/check.h"

namespace nodefit::lessons {

// The nodes that a crash on one kind of node speaks against.
struct Exclusion {
  enum class Aspect : uint8_t {
    kCpu,       // Those of its platform whose CPU has no flag that it lacks.
    kPlatform,  // All of its platform.
    kPageSize,  // Those of its platform with its page size.
  };
  static constexpr auto kAspectNames = std::to_array({"cpu", "platform", "pageSize"});

  // A node of which the aspect is not known is not covered.
  bool Covers(const Kind& other) const;
  // The node is not covered. Its key holds no evidence, so images share verdicts and labels.
  matcher::CheckPtr AsCheck() const;

  bool operator==(const Exclusion& other) const {
    return aspect == other.aspect && *kind == *other.kind;
  }

  Aspect aspect;
  KindPtr kind;
};

doc::Value KindAsValue(const Kind& kind);
// Nothing if `value` names no platform.
std::optional<Kind> KindFromValue(const doc::Value& value);
// From the ToValue() of an Exclusion::AsCheck(). Null if it is incomplete.
matcher::CheckPtr ExclusionCheckFromValue(const doc::Value& value);

// The enumerator whose name that is, among `names` in the order of the enum.
template <typename Enum, size_t kCount>
std::optional<Enum> Named(const std::array<const char*, kCount>& names, const std::string& name) {
  for (size_t i = 0; i < kCount; ++i) {
    if (name == names[i]) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

}  // namespace nodefit::lessons
