#include "extender/repair/diagnosis.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "extender/cluster/autoscalers.h"
#include "extender/decision/pods/container_state.h"
#include "extender/decision/pods/workload.h"
#include "matcher/base/digest.h"
#include "matcher/base/text.h"

namespace nodefit::repair {
namespace {

using decision::Decision;
using decision::kHealthyAfter;
using matcher::Origin;

// The Pod with only one of its containers.
decision::Pod Narrowed(decision::Pod pod, size_t position) {
  pod.facts.containers = {pod.facts.containers[position]};
  pod.images = {pod.facts.containers[0].image};
  pod.volume_images.clear();
  return pod;
}

bool CanExplain(const matcher::Need& need, lessons::Death death) {
  if (need.image.empty() || need.strength == matcher::Strength::kPreferred) return false;
  if (death != lessons::Death::kNoImage) return need.origin != Origin::kLocalImage;
  return need.origin == Origin::kLocalImage || need.origin == Origin::kPlatform ||
         need.origin == Origin::kVariant || need.origin == Origin::kWindowsBuild;
}

// Once its tag has moved, what is known of an image says nothing about the one that the node runs.
bool RunsAnotherImage(const Container& container, const decision::PodImage& image) {
  const matcher::ImageNeedsPtr& known = image.state.needs;
  const std::string& digest = container.run.digest;
  return known != nullptr && !digest.empty() && digest != known->digest &&
         std::ranges::count(known->builds, digest, &matcher::Build::digest) == 0;
}

std::string Sentence(const Container& container, const std::string& node, absl::string_view cause) {
  const Failure& failure = *container.failure;
  return absl::StrCat("Container ", Printable(container.name), " ",
                      DescribeDeath(failure.death, failure.status), " on ", node, cause, ".");
}

void Intersect(matcher::Bitmap& slots, const matcher::Bitmap& other) {
  for (size_t i = 0; i < slots.size(); ++i) slots[i] &= other[i];
}

}  // namespace

bool Diagnoser::HasFailingPredecessor(const CrashedPod& crashed) const {
  if (crashed.bound.owner.kind != "StatefulSet") return false;
  // Their names differ only in the ordinal.
  const auto rank = [](const CrashedPod& each) {
    return std::pair<size_t, absl::string_view>(each.pod.name.size(), each.pod.name);
  };
  const auto fails = [this](const Container& each) { return each.FailureAt(now_) != nullptr; };
  return std::ranges::any_of(sightings_.crashed().at(crashed.pod.ns), [&](const auto& each) {
    const CrashedPod& other = *each.second;
    return other.bound.owner.uid == crashed.bound.owner.uid && rank(other) < rank(crashed) &&
           std::ranges::any_of(other.bound.containers, fails);
  });
}

bool Diagnoser::HasCome(absl::Time time) {
  if (now_ < time) next_change_ = std::min(next_change_, time);
  return now_ >= time;
}

std::optional<Diagnosis> Diagnoser::Diagnose(const CrashedPodPtr& crashed) {
  const FleetKinds::Member* node = fleet_.Find(IdOf(crashed->bound.node));
  if (node == nullptr) return std::nullopt;
  std::optional<Diagnosis> best;
  for (size_t i = 0; i < crashed->bound.containers.size(); ++i) {
    const Container& container = crashed->bound.containers[i];
    const Failure* failure = container.FailureAt(now_);
    if (failure == nullptr || failure->death == lessons::Death::kKilled) continue;
    if (container.is_running) HasCome(container.started + kHealthyAfter);
    std::optional<Diagnosis> found = ByNeed(crashed, i, *node);
    if (found && !found->outcome && found->crash.is_down && found->crash.keeps_failing)
      return found;
    if (found && (!best || best->outcome)) best = std::move(found);
  }
  return best;
}

std::optional<Diagnosis> Diagnoser::ByNeed(const CrashedPodPtr& crashed, size_t position,
                                           const FleetKinds::Member& node) {
  const BoundPod& bound = crashed->bound;
  const Container& container = bound.containers[position];
  const Failure& failure = *container.failure;
  decision::PodNeeds needs =
      decision::NeedsOf(Narrowed(crashed->pod, position), view_, tools_.images);
  if (needs.exempt || needs.images.empty() || needs.images[0].skipped() ||
      !needs.pending_lookups.empty()) {
    return std::nullopt;
  }
  const bool has_moved = RunsAnotherImage(container, needs.images[0]);
  std::erase_if(needs.needs, [&](const matcher::Need& each) {
    return !CanExplain(each, failure.death) ||
           (has_moved && each.object.empty() && each.origin != Origin::kSpecFile);
  });
  const Decision own = tools_.decider.Decide(crashed->pod.ns, std::move(needs), view_);
  std::optional<Decision::Cause> cause = own.KnownMismatch(node.slot);
  for (const Decision::Cause& each : own.UnmetPreferences(node.slot)) cause = cause.value_or(each);
  if (!cause) return own.provisional() ? std::nullopt : WithoutNeed(crashed, container, node);
  // One failure that says nothing by itself is no news.
  if (failure.death == lessons::Death::kOther && (failure.count < 2 || !failure.is_at_start()))
    return std::nullopt;

  const matcher::Need& need = own.needs().needs[cause->need];
  Diagnosis diagnosis{.crashed = crashed,
                      .cause = own.DescribeFailedNeed(*cause),
                      .homes = own.meeting(cause->need)};
  diagnosis.text = Sentence(container, bound.node, ", which does not fit: " + diagnosis.cause);
  const Siblings& siblings = SiblingsOf(container.run, need, diagnosis.homes);
  // A container without a probe is Ready until the moment at which it crashes.
  const absl::Duration outlived = std::clamp(3 * failure.lasted, absl::Seconds(10), kHealthyAfter);
  const Owner& owner = bound.owner;
  diagnosis.crash = {
      .is_down = !container.is_running,
      .keeps_failing = failure.count >= 2,
      .fails_at_start = failure.is_at_start(),
      .is_presumed = own.IsPresumed(*cause),
      .runs_on_a_home = HasCome(siblings.ready_on_a_home_since + outlived),
      .fails_on_a_home = siblings.statuses_on_homes.contains(failure.status),
      .is_healthy_on_an_unfit_node = siblings.is_healthy_on_an_unfit_node,
      .has_replacing_controller =
          !bound.has_ended && decision::ReplacesEvictedPods(owner.api_version, owner.kind),
      .is_placed_by_nodefit = cluster::CanSteer(view_, crashed->pod.scheduler_name) ||
                              view_.config->Serves(crashed->pod.scheduler_name),
      .may_lose_data = crashed->may_have_been_healthy && !bound.local_volume.empty(),
      .created = bound.created,
      .eviction = {.ns = crashed->pod.ns,
                   .workload = owner.uid,
                   .trial = Sha256(absl::StrCat(bound.revision, " ", container.run.digest, " ",
                                                container.run.command, " ", node.kind->Digest()))
                                .substr(0, 20),
                   .pod = bound.uid}};
  diagnosis.has_failing_predecessor = HasFailingPredecessor(*crashed);
  JudgeOtherContainers(*crashed, container, diagnosis.crash);
  if (!JudgeHomes(*crashed, node.slot, diagnosis)) return std::nullopt;
  return diagnosis;
}

std::optional<Diagnosis> Diagnoser::WithoutNeed(const CrashedPodPtr& crashed,
                                                const Container& container,
                                                const FleetKinds::Member& node) {
  const lessons::Death death = container.failure->death;
  if (death != lessons::Death::kIllegalInstruction && death != lessons::Death::kWrongFormat)
    return std::nullopt;
  const std::optional<lessons::Exclusion> exclusion = ExclusionByDeath(death, node.kind);
  const std::string* healthy =
      exclusion ? study_.HealthyNodeAmong(container.run, *exclusion) : nullptr;
  bool is_dormant = false;
  for (const lessons::Lesson& each : view_.lessons->set->all()) {
    if (!exclusion || !each.run.IsSameAs(container.run)) continue;
    is_dormant |= each.state == lessons::Lesson::State::kDormant;
    if (healthy == nullptr && each.state == lessons::Lesson::State::kWithdrawn &&
        exclusion->Covers(*each.exclusion.kind)) {
      healthy = &each.node;
    }
  }
  Diagnosis diagnosis{.crashed = crashed,
                      .outcome = is_dormant ? Outcome::kNoBetterNode : Outcome::kNoLesson};
  if (healthy != nullptr) {
    diagnosis.outcome = Outcome::kBrokenNode;
    diagnosis.cause = absl::StrCat(", but has been healthy on ", Printable(*healthy),
                                   ", which has no more. So ", *node.name, " may be broken");
  } else if (!exclusion) {
    diagnosis.cause = ", whose CPU flags NFD has not published";
  }
  diagnosis.text = Sentence(container, *node.name, diagnosis.cause);
  return diagnosis;
}

const Diagnoser::Siblings& Diagnoser::SiblingsOf(const lessons::Run& run, const matcher::Need& need,
                                                 const matcher::Bitmap& meeting) {
  const auto [entry, is_new] = siblings_.try_emplace({run, need.check->Key()});
  Siblings& siblings = entry->second;
  if (!is_new) return siblings;
  sightings_.ForEachOf(run, [&](Id /*revision*/, const Sighting& sighting) {
    const FleetKinds::Member* node = fleet_.Find(sighting.node);
    if (node == nullptr) return;
    const bool is_healthy = HasCome(sighting.healthy_at());
    if (!matcher::Contains(meeting, node->slot)) {
      siblings.is_healthy_on_an_unfit_node |= is_healthy;
    } else if (is_healthy || sighting.restarts == 0) {
      siblings.ready_on_a_home_since =
          std::min(siblings.ready_on_a_home_since, sighting.healthy_at() - kHealthyAfter);
    } else if (sighting.failures >= 2) {
      siblings.statuses_on_homes.insert(sighting.status);
    }
  });
  return siblings;
}

void Diagnoser::JudgeOtherContainers(const CrashedPod& crashed, const Container& failing,
                                     Case& crash) {
  for (const Container& each : crashed.bound.containers) {
    if (&each == &failing || each.role != Container::Role::kApplication) continue;
    if (each.is_ready) {
      (each.FailureAt(now_) == nullptr ? crash.has_healthy_container
                                       : crash.has_starting_container) = true;
    } else if (each.is_running) {
      crash.has_starting_container |= !HasCome(each.started + kHealthyAfter);
    } else if (!each.failure && failing.role == Container::Role::kApplication) {
      crash.has_starting_container |= !HasCome(crashed.bound.started + kHealthyAfter);
    }
  }
}

// Returns false if that is not known yet.
bool Diagnoser::JudgeHomes(const CrashedPod& crashed, matcher::Slot slot, Diagnosis& diagnosis) {
  const Decision whole = tools_.decider.Decide(crashed.pod, view_, tools_.images);
  if (whole.provisional()) return false;
  const matcher::Bitmap& eligible = tools_.eligibility.Of(crashed.pod.placement, *view_.index);
  matcher::Bitmap& homes = diagnosis.homes;
  Intersect(homes, eligible);
  Intersect(homes, whole.fitting());
  // A lesson that is not in force still says that the Pod would crash there.
  for (size_t i = 0; i < whole.needs().needs.size(); ++i) {
    if (whole.needs().needs[i].origin == Origin::kLearned) Intersect(homes, whole.meeting(i));
  }
  diagnosis.crash.has_home = !whole.Fits(slot) && matcher::HasMore(homes, {});
  matcher::Bitmap offered = whole.passing();
  Intersect(offered, eligible);
  diagnosis.crash.is_enforced = whole.Enforced(slot) && !matcher::HasMore(offered, whole.fitting());
  return true;
}

}  // namespace nodefit::repair
