#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "matcher/profile/command.h"
#include "matcher/profile/evidence.h"

namespace nodefit::profile {

// Raise this when the same image and command may give other findings, so that none stay stale.
inline constexpr int kAnalysisRevision = 3;

enum class Phase : uint8_t {
  kNotExamined,  // Only its look-up is recorded.
  kExamined,
  kSlow,         // It is being read, and that takes longer than a Pod should wait.
  kUnavailable,  // Reading failed in a way that may pass, and is tried again later.
  kUnreadable,   // The image itself is at fault, so it is not read again.
};
inline constexpr auto kPhaseNames =
    std::to_array({"NotExamined", "Examined", "Slow", "Unavailable", "Unreadable"});

// One thing that a command asks of a node.
struct Finding : Evidence {
  bool operator==(const Finding& other) const = default;

  // The namespaces in which the command has proved healthy on a node that fails this hint.
  std::vector<std::string> withdrawn_in;
};

struct ExaminedCommand {
  bool operator==(const ExaminedCommand& other) const = default;

  CommandId id;
  std::string ns;  // Against whose share it counts. Its findings hold for all.
  int revision = kAnalysisRevision;
  bool followed = false;  // Whether its last program was reached and read.
  // Among them is the architecture of its programs, even where that is as the image says. An index
  // may list one manifest under two platforms.
  std::vector<Finding> findings;
  std::string problem;  // Why it could not be examined; mostly empty.
};

// What a name stood for when it was last looked up, for a `serve` that has lost its cache.
struct LookUpRecord {
  bool operator==(const LookUpRecord& other) const = default;

  std::string key;  // RecordKeyOf() the name, with any pull secrets that it took.
  std::string ns;   // Against whose share it counts.
  absl::Time seen;
  std::string entry;  // A file of the look-up cache.
};

std::string RecordKeyOf(absl::string_view image_key);

// What the examiner has found in one manifest's layers: an ImageProfile.
struct Profile {
  static constexpr const char* kEveryNamespace = "*";

  // Null if it has not been examined.
  const ExaminedCommand* Find(const Command& command) const;
  ExaminedCommand* Find(const Command& command);
  bool IsFullFor(absl::string_view ns) const;

  bool operator==(const Profile& other) const = default;

  std::string digest;
  std::string image;  // The first name under which it was found, and the platform.
  std::string platform;
  Phase phase = Phase::kNotExamined;
  int revision = kAnalysisRevision;  // By which it got its phase.
  std::string message;
  absl::Time last_used;
  std::vector<ExaminedCommand> commands;
  std::vector<std::string> full_for;  // The namespaces that may add no command.
  std::vector<LookUpRecord> look_ups;
};
using ProfilePtr = std::shared_ptr<const Profile>;

// One finding for each thing that `evidence` asks and that no stronger evidence does. The strongest
// come first, and among those the highest level.
std::vector<Finding> Distill(const std::vector<Evidence>& evidence);

}  // namespace nodefit::profile
