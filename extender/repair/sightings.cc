#include "extender/repair/sightings.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "absl/hash/hash.h"

namespace nodefit::repair {
namespace {

constexpr uint32_t kNeverSeconds = std::numeric_limits<uint32_t>::max();

uint32_t PackTime(absl::Time time) {
  return static_cast<uint32_t>(std::clamp<int64_t>(absl::ToUnixSeconds(time), 0, kNeverSeconds));
}

absl::Time UnpackTime(uint32_t seconds) {
  if (seconds == 0) return absl::InfinitePast();
  return seconds == kNeverSeconds ? absl::InfiniteFuture() : absl::FromUnixSeconds(seconds);
}

bool HasCrashed(const BoundPod& pod, absl::Time now) {
  return std::ranges::any_of(pod.containers, [now](const Container& each) {
    const Failure* failure = each.FailureAt(now);
    return failure != nullptr &&
           (failure->is_at_start() || failure->death == lessons::Death::kIllegalInstruction);
  });
}

// A status counts all of a container's runs. This takes off those up to the last one that was seen
// to be healthy, so that its failure's count is of failures in a row.
Sighting Sight(Container& container, const Sighting* last, absl::Time now) {
  int good_runs = 0;
  if (last != nullptr) good_runs = now >= last->healthy_at() ? last->restarts + 1 : last->good_runs;
  if (container.failure && container.failure->death != lessons::Death::kNoImage)
    container.failure->count = std::max(1, container.failure->count - good_runs);
  const Failure* failure = container.FailureAt(now);
  const bool fails_at_start = failure != nullptr && failure->is_at_start();
  return {.started_seconds = PackTime(container.started),
          .healthy_seconds = PackTime(container.healthy_at),
          .status = static_cast<int16_t>(fails_at_start ? failure->status : 0),
          .restarts = static_cast<uint16_t>(std::max(container.restarts, 0)),
          .good_runs = static_cast<uint16_t>(good_runs),
          .failures = static_cast<uint8_t>(fails_at_start ? std::min(failure->count, 255) : 0)};
}

}  // namespace

Id IdOf(absl::string_view text) { return absl::HashOf(text); }

absl::Time Sighting::started() const { return UnpackTime(started_seconds); }
absl::Time Sighting::healthy_at() const { return UnpackTime(healthy_seconds); }

// A status shows only a container's last two runs. But if the watch has brought every one, and the
// Pod is no older than it seems, none can have been missed.
bool Sightings::WasSeenNeverHealthy(Id id, const BoundPod& pod, absl::Time now) const {
  const auto record = pods_.find(id);
  if (record == pods_.end() || record->second.list != list_ ||
      record->second.groups.size() != pod.containers.size() || pod.started < pod.created) {
    return false;
  }
  for (size_t i = 0; i < pod.containers.size(); ++i) {
    const Container& container = pod.containers[i];
    if (container.role != Container::Role::kApplication) continue;
    const Sighting& last = *LastOf(id, i);
    if (last.may_have_been_healthy || now >= std::min(last.healthy_at(), container.healthy_at) ||
        container.restarts > last.restarts + 1 || container.has_had_a_long_run) {
      return false;
    }
  }
  return true;
}

const Sighting* Sightings::LastOf(Id pod, size_t position) const {
  const auto record = pods_.find(pod);
  if (record == pods_.end() || position >= record->second.groups.size()) return nullptr;
  return &record->second.groups[position]->second.at(pod + position);
}

bool Sightings::Put(const doc::Value& object, const cluster::View& view, absl::Time now) {
  BoundPod bound = BoundPod::From(object);
  const Id id = IdOf(bound.uid);
  const bool may_have_been_healthy =
      !bound.WasNeverHealthy(now) && !WasSeenNeverHealthy(id, bound, now);
  std::vector<Sighting> sightings;
  sightings.reserve(bound.containers.size());
  for (Container& each : bound.containers) {
    sightings.push_back(Sight(each, LastOf(id, sightings.size()), now));
    sightings.back().node = IdOf(bound.node);
    sightings.back().may_have_been_healthy = may_have_been_healthy;
  }
  Forget(id);
  if (bound.node.empty() || bound.is_being_deleted || bound.containers.empty() ||
      view.config->IsExempt(bound.containers[0].run.ns,
                            object["spec"]["priorityClassName"].text())) {
    return true;
  }
  PodRecord& record = pods_[id];
  record.list = list_;
  for (size_t i = 0; i < sightings.size(); ++i) {
    record.groups.push_back(
        groups_.try_emplace({bound.containers[i].run, IdOf(bound.revision)}).first);
    record.groups[i]->second[id + i] = sightings[i];
  }
  if (!HasCrashed(bound, now)) return true;

  decision::Pod pod = decision::Pod::From(object, view);
  if (pod.facts.containers.size() != bound.containers.size()) return true;
  if (!MakeRoom(pod.ns, now)) return false;
  // It stands for its replacement.
  pod.placement.MarkAdmitted();
  pod.unschedulable_since = absl::InfiniteFuture();
  const auto& [ns, uid] = crashed_names_[id] = {pod.ns, bound.uid};
  crashed_[ns][uid] = std::make_shared<const CrashedPod>(
      CrashedPod{std::move(pod), std::move(bound), may_have_been_healthy});
  return true;
}

// A Pod that has ended or recovered may never change again, so nothing else would take it out.
bool Sightings::MakeRoom(const std::string& ns, absl::Time now) {
  const auto own = crashed_.find(ns);
  const bool is_own_full =
      own != crashed_.end() && own->second.size() == kMaxCrashedPodsOfNamespace;
  if (!is_own_full && crashed_names_.size() < kMaxCrashedPods) return true;
  for (const auto& [name, pods] : crashed_) {
    if (is_own_full && name != ns) continue;
    for (const auto& [uid, each] : pods) {
      if (!each->bound.has_ended && HasCrashed(each->bound, now)) continue;
      ForgetCrash(IdOf(uid));
      return true;
    }
  }
  return false;
}

void Sightings::Remove(const std::string& uid) { Forget(IdOf(uid)); }

void Sightings::Forget(Id id) {
  const auto record = pods_.extract(id);
  if (record.empty()) return;
  for (size_t i = 0; i < record.mapped().groups.size(); ++i) {
    const Groups::iterator group = record.mapped().groups[i];
    group->second.erase(id + i);
    if (group->second.empty()) groups_.erase(group);
  }
  ForgetCrash(id);
}

void Sightings::ForgetCrash(Id id) {
  if (const auto name = crashed_names_.extract(id)) {
    const auto& [ns, uid] = name.mapped();
    crashed_[ns].erase(uid);
    if (crashed_[ns].empty()) crashed_.erase(ns);
  }
}

void Sightings::EndList() {
  std::vector<Id> gone;
  for (const auto& [id, record] : pods_) {
    if (record.list != list_) gone.push_back(id);
  }
  for (const Id id : gone) Forget(id);
}

void Sightings::ForEachOf(const lessons::Run& run,
                          absl::FunctionRef<void(Id revision, const Sighting&)> visit) const {
  for (auto group = groups_.lower_bound({{run.ns, run.command}, 0}); group != groups_.end();
       ++group) {
    const auto& [other, revision] = group->first;
    if (other.command != run.command || other.ns != run.ns) break;
    if (!other.IsSameAs(run)) continue;
    for (const auto& [id, sighting] : group->second) visit(revision, sighting);
  }
}

}  // namespace nodefit::repair
