#include "extender/steering/controllers/need_intake.h"

#include <algorithm>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "extender/steering/model/config_maps.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/documents.h"

namespace nodefit::steering {

namespace {

// Presumed needs have a limit of their own, since each lapse uses up a label, and that must never
// cost a required need its place. One that is on its way out takes no room.
bool TakesRoom(const SavedNeed& saved, bool of_presumed) {
  return saved.phase <= Phase::kReady &&
         (saved.need.strength == matcher::Strength::kPresumed) == of_presumed;
}

}  // namespace

bool HasUsedItsShare(const std::string& ns, bool of_presumed, const State& state,
                     const config::Config& config) {
  return std::ranges::count_if(state.needs(), [&](const auto& each) {
           return each.second.ns == ns && TakesRoom(each.second, of_presumed);
         }) >= config.steering.max_needs / 2;
}

absl::Status NeedIntake::Request(const matcher::Need& need, const std::string& ns, bool is_open,
                                 const State& state, const config::Config& config) {
  const absl::Time now = context_.clock.Now();
  // An entry keeps its need's place under the limit for as long as its write may take.
  std::erase_if(unconfirmed_, [&](const auto& each) {
    return now - each.second.sent > absl::Seconds(15) ||
           state.Find(each.second.saved.hash) != nullptr;
  });
  StateStore& store = context_.store;
  const std::string key = KeyOf(need, ns);
  if (const SavedNeed* saved = state.Current(key)) {
    // One that is being dropped is saved anew once it is gone.
    const bool is_retiring = saved->phase == Phase::kRetiring;
    if (saved->phase == Phase::kDropping || (!is_retiring && (saved->is_open || !is_open)))
      return absl::OkStatus();
    if (is_retiring) NODEFIT_RETURN_IF_ERROR(CheckRoom({.need = need, .ns = ns}, state, config));
    SavedNeed revived = *saved;
    revived.is_open |= is_open;
    revived.phase = Phase::kLabelling;
    revived.last_used = context_.clock.WallTime();
    store.Write(UpdateCall(store.ns(), revived));
    return absl::OkStatus();
  }
  SavedNeed saved{
      .need = need, .ns = ns, .last_used = context_.clock.WallTime(), .is_open = is_open};
  if (const std::string name = ConfigMapName(key); state.damaged.contains(name)) {
    saved.resource_version = state.damaged.at(name);
  } else if (state.unreadable.contains(name)) {
    return absl::DataLossError(absl::StrCat("the ConfigMap ", name, " cannot be read"));
  }
  if (const auto earlier = unconfirmed_.find(key); earlier != unconfirmed_.end()) {
    if (!earlier->second.problem.ok() || now - earlier->second.sent < absl::Seconds(1))
      return earlier->second.problem;
    saved.serial = earlier->second.saved.serial;
  } else {
    NODEFIT_RETURN_IF_ERROR(CheckRoom(saved, state, config));
    saved.serial = absl::StrCat(std::random_device()(), "-", absl::ToUnixMicros(saved.last_used));
  }
  saved.Name();
  const absl::StatusOr<doc::Value> object = ToConfigMap(saved);
  if (object.ok()) store.Write(SaveCall(store.ns(), *object));
  unconfirmed_[key] = {std::move(saved), now,
                       doc::WithContext("it cannot be saved", object.status())};
  return unconfirmed_[key].problem;
}

// Others cannot take a namespace's first few places, so the cluster may pass its limit by those.
absl::Status NeedIntake::CheckRoom(const SavedNeed& wanted, const State& state,
                                   const config::Config& config) const {
  int64_t all = 0;
  int64_t own = 0;
  const auto count = [&](const SavedNeed& each) {
    if (!TakesRoom(each, wanted.need.strength == matcher::Strength::kPresumed)) return;
    ++all;
    own += each.ns == wanted.ns ? 1 : 0;
  };
  for (const auto& [hash, saved] : state.needs()) count(saved);
  for (const auto& [key, each] : unconfirmed_) {
    if (each.problem.ok()) count(each.saved);
  }
  const int64_t limit = config.steering.max_needs;
  constexpr int64_t kMostOnOneNode = 2000;
  const bool is_assured = own < std::max<int64_t>(limit / 16, 1) && all < kMostOnOneNode;
  if (is_assured || (all < limit && own < limit / 2)) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat(all < limit ? "its namespace has used its half of" : "the cluster has reached",
                   " the limit of ", limit, " needs in steering.maxNeeds"));
}

}  // namespace nodefit::steering
