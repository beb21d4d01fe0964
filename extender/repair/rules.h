#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "absl/time/time.h"
#include "extender/config/config.h"
#include "extender/repair/ledger.h"

// Whether to evict a Pod that crashes on a node which fails one of its needs. It is all here, in
// one pure function.
namespace nodefit::repair {

// What only further calls to the API server can tell.
struct Inquiry {
  bool failed = false;
  bool will_be_replaced = false;       // Its controller is there, and is not being deleted.
  bool replacement_is_placed = false;  // By nodefit, as that controller's template stands now.
  bool volumes_allow_a_home = false;
  bool awaits_predecessor = false;  // Its StatefulSet makes it only once an earlier Pod is Ready.
};

struct Case {
  // The failing container.
  bool is_down = false;        // It is not running at this moment.
  bool keeps_failing = false;  // It has failed more than once.
  bool fails_at_start = false;
  // The need that its node fails.
  bool is_presumed = false;
  bool runs_on_a_home = false;   // A sibling has outlived the crash on a node that meets it.
  bool fails_on_a_home = false;  // One keeps failing in the same way there.
  bool is_healthy_on_an_unfit_node = false;
  // The Pod.
  bool has_home = false;
  bool has_replacing_controller = false;
  bool is_placed_by_nodefit = false;
  bool is_enforced = false;  // On every unfit node that it may use.
  bool has_healthy_container = false;
  bool has_starting_container = false;  // Another application container, which may become healthy.
  bool may_lose_data = false;
  absl::Time created;
  Eviction eviction;  // As the ledger would have it, but for its time and `is_return`.
  std::optional<Inquiry> inquiry;
};

enum class Outcome : uint8_t {
  kEvict,
  kInquire,  // Ask again with an Inquiry.
  kWait,     // The Pod's next change will tell.
  // The Pod stays.
  kSwitchedOff,
  kNotAtStart,
  kUnexplained,
  kNoHome,
  kVolume,
  kNoController,
  kPredecessor,
  kNotPlaced,
  kAudited,
  kHealthyContainer,
  kLocalData,
  kUnproven,
  kReturns,
  kRateLimit,
  kCannotTell,
  // Decide() never gives these.
  kRefused,
  kBrokenNode,
  kNoBetterNode,
  kNoLesson,
};

// For metric labels, in the order of the enum.
inline constexpr auto kOutcomeNames =
    std::to_array({"evicting",          "evicting",    "evicting",   "switched_off",
                   "not_at_start",      "unexplained", "no_home",    "volume",
                   "no_controller",     "predecessor", "not_placed", "audited",
                   "healthy_container", "local_data",  "unproven",   "returns",
                   "rate_limit",        "cannot_tell", "refused",    "broken_node",
                   "no_better_node",    "no_lesson"});
inline const char* NameOf(Outcome outcome) { return kOutcomeNames[static_cast<size_t>(outcome)]; }
inline bool Stays(Outcome outcome) { return outcome > Outcome::kWait; }

// It continues "The Pod stays, because ". REQUIRES: Stays(outcome).
const char* WhyItStays(Outcome outcome);

struct Ruling {
  Outcome outcome;
  absl::Time retry_at = absl::InfiniteFuture();  // When time alone may change it.
  // With kEvict, what must first be added to the ledger. Nothing if that has the Pod already.
  std::optional<Eviction> entry;
};

// An eviction is made within this of its entry, or not at all.
inline constexpr absl::Duration kEntryHoldsFor = absl::Seconds(5);

Ruling Decide(const Case& crash, const Ledger& ledger, const config::Config::Repair& limits,
              absl::Time now);

}  // namespace nodefit::repair
