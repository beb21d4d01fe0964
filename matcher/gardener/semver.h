#pragma once

// Versions and version constraints as Gardener writes them.

#include <compare>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "matcher/features/version.h"

namespace nodefit::matcher {

struct SemVer {
  // Lenient: takes a leading "v", leading zeros, and one or two numbers for three.
  static std::optional<SemVer> Parse(absl::string_view text);

  // Semantic Versioning's precedence: a pre-release comes before its release.
  std::strong_ordering operator<=>(const SemVer& other) const;
  bool operator==(const SemVer& other) const { return std::is_eq(*this <=> other); }

  Version core;
  std::vector<std::string> prerelease;
};

// Whether the first `count` numbers are equal.
bool SameLeadingNumbers(const Version& a, const Version& b, int count);

// Such as ">= 1.30, < 1.33 || 1.34.x". Has =, !=, <, <=, >, >=, ~, ^, wildcards and "A - B".
class VersionConstraint {
 public:
  static std::optional<VersionConstraint> Parse(absl::string_view text);

  bool Allows(const Version& version) const;
  const std::string& text() const { return text_; }

 private:
  struct Comparison {
    std::string op;
    Version bound;  // Only the numbers that were given count.

    bool Allows(const Version& version) const;
  };
  static std::optional<std::vector<Comparison>> ParseConjunction(absl::string_view text);

  std::string text_;
  std::vector<std::vector<Comparison>> alternatives_;
};

}  // namespace nodefit::matcher
