#include "extender/steering/model/state.h"

#include <utility>
#include <vector>

#include "extender/cluster/steering_marks.h"
#include "matcher/base/digest.h"
#include "matcher/needs/checks.h"

namespace nodefit::steering {

using cluster::kHashDigits;

// A preferred need's labels have other values than those of the same check when it is required.
std::string HashOf(const matcher::Need& need) {
  const bool required = need.strength == matcher::Strength::kRequired;
  return (required ? need.Digest() : Sha256("preferred " + need.Digest())).substr(0, kHashDigits);
}

std::string KeyOf(const matcher::Need& need, const std::string& ns) {
  if (need.strength != matcher::Strength::kPresumed) return HashOf(need);
  return "presumed " + need.Digest() + " " + ns;
}

void SavedNeed::Name() {
  hash = key = KeyOf(need, ns);
  if (need.strength == matcher::Strength::kPresumed)
    hash = Sha256(key + " " + serial).substr(0, kHashDigits);
}

matcher::Outcome Sample::Evaluate(const matcher::Check& check) const {
  std::vector<const matcher::Feature*> inputs;
  for (const std::string& name : check.Features()) inputs.push_back(node.Input(name));
  matcher::WorkMeter meter(matcher::kMaxStepsPerNode);
  matcher::TermMemo memo;
  return check.Evaluate(inputs, meter, memo);
}

matcher::Platform Sample::platform() const {
  return matcher::PlatformOf(*node.features.Find(matcher::kPlatformFeature)).WithoutBuild();
}

const SavedNeed* State::Find(const std::string& hash) const {
  const auto found = needs_.find(hash);
  return found != needs_.end() ? &found->second : nullptr;
}

const SavedNeed* State::Current(const std::string& key) const {
  const SavedNeed* current = Find(key);
  if (current != nullptr) return current;
  // A change of leader may leave two.
  for (const auto& [hash, saved] : needs_) {
    if (saved.key != key || saved.lapsed) continue;
    if (current == nullptr || saved.phase == Phase::kReady) current = &saved;
  }
  return current;
}

void State::Put(SavedNeed saved) {
  if (!needs_.contains(saved.hash)) {
    for (auto& [kind, forecast] : forecasts_) {
      if (forecast.sample->Evaluate(*saved.need.check).fits) forecast.meets.insert(saved.hash);
    }
  }
  SavedNeed& place = needs_[saved.hash];
  place = std::move(saved);
}

void State::Put(Sample sample) {
  Forecast& forecast = forecasts_[sample.kind];
  forecast = {std::make_shared<const Sample>(std::move(sample))};
  for (const auto& [hash, saved] : needs_) {
    if (forecast.sample->Evaluate(*saved.need.check).fits) forecast.meets.insert(hash);
  }
}

void State::RemoveNeed(const std::string& hash) {
  needs_.erase(hash);
  for (auto& [kind, forecast] : forecasts_) forecast.meets.erase(hash);
}

}  // namespace nodefit::steering
