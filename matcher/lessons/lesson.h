#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "matcher/lessons/exclusion.h"
#include "matcher/profile/command.h"

namespace nodefit::lessons {

// How a container's run ended.
enum class Death : uint8_t {
  kIllegalInstruction,
  kWrongFormat,
  kOther,    // With any other status.
  kKilled,   // From outside, for its memory or maybe by a probe. No need explains that.
  kNoImage,  // It never began, because the node can have no image for it.
};
inline constexpr auto kDeathNames =
    std::to_array({"illegalInstruction", "wrongFormat", "other", "killed", "noImage"});

// Such as "died of an illegal instruction".
std::string DescribeDeath(Death death, int status);

// One image and command, as one namespace runs it.
struct Run {
  // The variables that count as part of a command.
  static const std::vector<std::string>& Variables();
  static std::string HashOf(const profile::Command& command);

  // It goes by the image's name only where a digest is not known.
  bool IsSameAs(const Run& other) const;
  auto operator<=>(const Run& other) const = default;

  std::string ns;
  std::string command;  // By HashOf().
  std::string image;    // As a Pod named it.
  std::string digest;   // An index's or a manifest's; or empty.
};

// What a crash has taught about where a Run cannot go.
struct Lesson {
  enum class State : uint8_t {
    kStanding,
    // The run dies like that on every kind of node there is, so the node is not to blame. It stands
    // again if another kind joins.
    kDormant,
    // The run has been healthy on `exclusion.kind`, and no lesson may ever cover that again.
    kWithdrawn,
  };
  static constexpr auto kStateNames = std::to_array({"standing", "dormant", "withdrawn"});

  // Such as "it died of an illegal instruction on old, which lacks AVX; new has that". Safe to
  // print.
  std::string Evidence() const;
  bool operator==(const Lesson& other) const = default;

  Run run;
  Exclusion exclusion;
  State state = State::kStanding;
  Death death = Death::kOther;
  int status = 0;
  std::string node;        // Where it was learned.
  std::string lacks;       // What that lacks and `other_node` has; may be empty.
  std::string other_node;  // May be empty.
  bool is_healthy_there = false;
  absl::Time used;  // When a Pod last had the run, to within a day.
};

}  // namespace nodefit::lessons
