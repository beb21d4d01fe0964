#include "extender/steering/controllers/need_intake.h"

#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "extender/steering/model/config_maps.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/documents.h"

namespace nodefit::steering {

absl::Status NeedIntake::Request(const matcher::Need& need, const std::string& ns,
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
    if (saved->phase != Phase::kRetiring) return absl::OkStatus();
    SavedNeed revived = *saved;
    revived.phase = Phase::kLabelling;
    revived.last_used = context_.clock.WallTime();
    store.Write(UpdateCall(store.ns(), revived));
    return absl::OkStatus();
  }
  if (const std::string name = ConfigMapName(key); state.unreadable.contains(name)) {
    return absl::DataLossError(absl::StrCat("the ConfigMap ", name, " cannot be read"));
  }
  SavedNeed saved{.need = need, .ns = ns, .last_used = context_.clock.WallTime()};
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

// Presumed needs have a limit of their own, since each lapse uses up a label, and that must never
// cost a required need its place.
absl::Status NeedIntake::CheckRoom(const SavedNeed& wanted, const State& state,
                                   const config::Config& config) const {
  int64_t all = 0;
  int64_t own = 0;
  const auto is_presumed = [](const SavedNeed& each) {
    return each.need.strength == matcher::Strength::kPresumed;
  };
  const auto count = [&](const SavedNeed& each) {
    if (is_presumed(each) != is_presumed(wanted)) return;
    ++all;
    own += each.ns == wanted.ns ? 1 : 0;
  };
  for (const auto& [hash, saved] : state.needs()) count(saved);
  for (const auto& [key, each] : unconfirmed_) {
    if (each.problem.ok()) count(each.saved);
  }
  const int64_t limit = config.steering.max_needs;
  if (all < limit && own < limit / 2) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat(all < limit ? "its namespace has used its half of" : "the cluster has reached",
                   " the limit of ", limit, " needs in steering.maxNeeds"));
}

}  // namespace nodefit::steering
