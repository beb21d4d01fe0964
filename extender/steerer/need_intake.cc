#include "extender/steerer/need_intake.h"

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "extender/base/pacing.h"
#include "extender/steering/config_maps.h"
#include "matcher/doc/documents.h"

namespace nodefit::steerer {

absl::Status NeedIntake::Request(const std::string& hash, const matcher::Need& need,
                                 const std::string& ns, const steering::State& state,
                                 const config::Config& config) {
  const absl::Time now = SteadyNow();
  // An entry keeps its need's place under the limit for as long as its write may take.
  std::erase_if(unconfirmed_, [&](const auto& each) {
    return now - each.second.sent > absl::Seconds(15) || state.Find(each.first) != nullptr;
  });
  StateStore& store = context_.store;
  if (const steering::SavedNeed* saved = state.Find(hash)) {
    // One that is being dropped is saved anew once it is gone.
    if (saved->phase != steering::Phase::kRetiring) return absl::OkStatus();
    steering::SavedNeed revived = *saved;
    revived.phase = steering::Phase::kLabelling;
    revived.last_used = absl::Now();
    store.Write(steering::UpdateCall(store.ns(), revived));
    return absl::OkStatus();
  }
  if (const std::string name = steering::ConfigMapName(hash); state.unreadable.contains(name)) {
    return absl::DataLossError(absl::StrCat("the ConfigMap ", name, " cannot be read"));
  }
  if (const auto earlier = unconfirmed_.find(hash); earlier != unconfirmed_.end()) {
    if (!earlier->second.problem.ok() || now - earlier->second.sent < absl::Seconds(1))
      return earlier->second.problem;
  } else if (absl::Status room = CheckRoom(ns, state, config); !room.ok()) {
    return room;
  }
  const absl::StatusOr<doc::Value> object = steering::ToConfigMap(
      steering::SavedNeed{.hash = hash, .need = need, .ns = ns, .last_used = absl::Now()});
  if (object.ok()) store.Write(steering::SaveCall(store.ns(), *object));
  unconfirmed_[hash] = {ns, now, doc::WithContext("it cannot be saved", object.status())};
  return unconfirmed_[hash].problem;
}

absl::Status NeedIntake::CheckRoom(const std::string& ns, const steering::State& state,
                                   const config::Config& config) const {
  int64_t all = 0;
  int64_t own = 0;
  const auto count = [&](const std::string& owner) {
    ++all;
    own += owner == ns ? 1 : 0;
  };
  for (const auto& [hash, saved] : state.needs()) count(saved.ns);
  for (const auto& [hash, each] : unconfirmed_) {
    if (each.problem.ok()) count(each.ns);
  }
  const int64_t limit = config.steering.max_needs;
  if (all < limit && own < limit / 2) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat(all < limit ? "its namespace has used its half of" : "the cluster has reached",
                   " the limit of ", limit, " needs in steering.maxNeeds"));
}

}  // namespace nodefit::steerer
