#include "extender/repair/rules.h"

#include <algorithm>
#include <set>
#include <string>
#include <vector>

namespace nodefit::repair {
namespace {

// No minute holds more evictions than this holds entries.
const absl::Duration kWindow = absl::Minutes(1) + kEntryHoldsFor;
constexpr size_t kMaxReturns = 3;

// The first of the conditions on the Pod itself that does not hold.
std::optional<Outcome> Obstacle(const Case& crash) {
  using enum Outcome;
  if (!crash.fails_at_start) return kNotAtStart;
  if (!crash.runs_on_a_home && crash.fails_on_a_home) return kUnexplained;
  if (crash.is_presumed && crash.is_healthy_on_an_unfit_node) return kUnexplained;
  if (!crash.has_replacing_controller) return kNoController;
  if (!crash.has_home) return kNoHome;
  if (!crash.is_enforced) return kAudited;
  if (!crash.is_placed_by_nodefit) return kNotPlaced;
  if (crash.has_healthy_container) return kHealthyContainer;
  if (crash.may_lose_data) return kLocalData;
  if (!crash.is_down || !crash.keeps_failing || crash.has_starting_container) return kWait;
  return std::nullopt;
}

std::optional<Outcome> Obstacle(const Inquiry& inquiry) {
  using enum Outcome;
  if (inquiry.failed) return kCannotTell;
  if (!inquiry.will_be_replaced) return kNoController;
  if (inquiry.awaits_predecessor) return kPredecessor;
  if (!inquiry.replacement_is_placed) return kNotPlaced;
  if (!inquiry.volumes_allow_a_home) return kVolume;
  return std::nullopt;
}

// When fewer than `limit` of `times` will lie within the window.
absl::Time RoomAt(std::vector<absl::Time> times, size_t limit) {
  if (times.size() < limit) return absl::InfinitePast();
  std::ranges::sort(times);
  return times[times.size() - limit] + kWindow;
}

Ruling ByLedger(const Case& crash, const Ledger& ledger, size_t per_minute, absl::Time now) {
  const Eviction& own = crash.eviction;
  std::vector<absl::Time> of_cluster;
  std::vector<absl::Time> of_workload;
  std::set<std::string> returned;
  absl::Time first_of_trial = absl::InfiniteFuture();
  for (const Eviction& each : ledger.entries) {
    // Half is left for the call itself.
    if (each.pod == own.pod && now < each.time + kEntryHoldsFor / 2) return {Outcome::kEvict};
    if (now >= each.time + Ledger::kKeepFor) continue;
    if (now < each.time + kWindow) {
      of_cluster.push_back(each.time);
      if (each.workload == own.workload) of_workload.push_back(each.time);
    }
    // An entry for this very Pod led to no eviction.
    if (each.trial != own.trial || each.pod == own.pod) continue;
    first_of_trial = std::min(first_of_trial, each.time);
    if (each.is_return) returned.insert(each.pod);
  }
  const bool was_tried = first_of_trial != absl::InfiniteFuture();
  if (was_tried && crash.is_presumed && !crash.runs_on_a_home)
    return {Outcome::kUnproven, first_of_trial + Ledger::kKeepFor};
  // A Pod's time is cut to whole seconds.
  const bool is_return = was_tried && crash.created + absl::Seconds(1) > first_of_trial;
  if (is_return && returned.size() >= kMaxReturns)
    return {Outcome::kReturns, first_of_trial + Ledger::kKeepFor};
  const absl::Time room_at =
      std::max(RoomAt(of_cluster, per_minute), RoomAt(of_workload, (per_minute + 1) / 2));
  if (now < room_at) return {Outcome::kRateLimit, room_at};
  Eviction entry = own;
  entry.time = now;
  entry.is_return = is_return;
  return {.outcome = Outcome::kEvict, .entry = std::move(entry)};
}

}  // namespace

const char* WhyItStays(Outcome outcome) {
  switch (outcome) {
    case Outcome::kSwitchedOff:
      return "repair.evict is off";
    case Outcome::kNotAtStart:
      return "the container ran for two minutes or more before it failed";
    case Outcome::kUnexplained:
      return "its siblings do not bear that out: they fail on nodes that fit too, or are healthy "
             "on some that do not";
    case Outcome::kNoHome:
      return "no other node that it may use fits it";
    case Outcome::kVolume:
      return "a volume of its own can be reached from no other node that fits it";
    case Outcome::kNoController:
      return "no ReplicaSet, StatefulSet or ReplicationController would replace it elsewhere";
    case Outcome::kPredecessor:
      return "its StatefulSet would replace it only once an earlier Pod, which fails too, is Ready";
    case Outcome::kNotPlaced:
      return "nodefit would not place its replacement, which names a node, or reaches neither the "
             "extender nor steering";
    case Outcome::kAudited:
      return "its namespace, or the pool of an unfit node, is in Audit mode";
    case Outcome::kHealthyContainer:
      return "another of its containers is Ready, and a healthy container is never stopped";
    case Outcome::kLocalData:
      return "it may have been healthy before, and has an emptyDir, ephemeral or hostPath volume "
             "whose data would be lost";
    case Outcome::kUnproven:
      return "a sibling has been moved off this kind of node already, and none runs elsewhere yet";
    case Outcome::kReturns:
      return "the replacements of evicted siblings kept coming back to this kind of node";
    case Outcome::kRateLimit:
      return "its workload or the cluster has reached its limit on evictions for this minute";
    case Outcome::kCannotTell:
      return "nodefit cannot read or write what an eviction takes";
    case Outcome::kRefused:
      return "the API server refuses its eviction";
    case Outcome::kBrokenNode:
      return "nothing speaks against its kind of node";
    case Outcome::kNoBetterNode:
      return "no node that it may use has more than those on which it dies; the program may also "
             "trap on purpose";
    default:
      return "nodefit has no lesson from it";
  }
}

Ruling Decide(const Case& crash, const Ledger& ledger, const config::Config::Repair& limits,
              absl::Time now) {
  const std::optional<Outcome> obstacle = Obstacle(crash);
  if (obstacle && Stays(*obstacle)) return {*obstacle};
  if (!limits.evict) return {Outcome::kSwitchedOff};
  if (obstacle) return {*obstacle};
  if (crash.inquiry) {
    if (const std::optional<Outcome> found = Obstacle(*crash.inquiry)) return {*found};
  }
  // The limits come before an inquiry, so that Pods which only wait for their turn cost no calls.
  Ruling ruling = ByLedger(crash, ledger, static_cast<size_t>(limits.per_minute), now);
  if (ruling.outcome == Outcome::kEvict && !crash.inquiry) return {Outcome::kInquire};
  return ruling;
}

}  // namespace nodefit::repair
