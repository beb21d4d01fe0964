#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"

namespace nodefit::matcher {

// The leading numbers of a kernel, driver or Kubernetes version.
struct Version {
  // Reads an optional "v", then up to three numbers between dots, and ignores the rest, as in
  // "5.14.0-427.el9_4.x86_64". Missing numbers are 0. Gives nothing if no number comes first.
  static std::optional<Version> Parse(absl::string_view text);

  std::strong_ordering operator<=>(const Version& other) const { return numbers <=> other.numbers; }
  bool operator==(const Version& other) const { return numbers == other.numbers; }

  std::array<int64_t, 3> numbers = {};
  int given = 0;  // How many of the numbers the text had.
};

// A signed decimal integer with nothing around it.
std::optional<int64_t> ParseDecimal(absl::string_view text);

}  // namespace nodefit::matcher
