#include "extender/steering/model/diagnosis.h"

#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "extender/cluster/steering_marks.h"
#include "extender/decision/verdicts/tally.h"
#include "extender/decision/workloads/assessment.h"
#include "matcher/doc/json.h"

namespace nodefit::steering {
namespace {

std::string AdviceFor(const SteeredPod& pod) {
  if (pod.is_placed_by_kueue) {
    return " Kueue's topology-aware scheduling has chosen these nodes, and knows nothing of the "
           "Pod's needs. Give its flavor or its template a nodeSelector for nodes that fit.";
  }
  if (!pod.of_daemon_set()) return "";
  // A DaemonSet makes a Pod for every node that its template allows, and waits for all of them.
  const Expression shuns{DaemonLabel(pod.pod.ns, pod.daemon_set), "DoesNotExist"};
  return absl::StrCat(
      " If some node fits, the DaemonSet leaves this one out, provided that each term of its "
      "template's required node affinity has this expression: ",
      doc::ToJson(decision::ToValue({shuns}).items()[0]));
}

// The needs behind the Pod's labels that can still turn a node away, by their key.
std::map<std::string, const SavedNeed*> NamedBy(const SteeredPod& pod, const State& state) {
  std::map<std::string, const SavedNeed*> named;
  for (const std::string& label : pod.affinity.SteeringLabels()) {
    const SavedNeed* saved = state.Find(std::string(cluster::HashInLabel(label)));
    if (saved != nullptr && !saved->lapsed) named[saved->key] = saved;
  }
  return named;
}

Diagnosis Summed(const char* reason, absl::string_view opening, const decision::Tally& tally,
                 absl::string_view advice = "") {
  Diagnosis diagnosis{reason, absl::StrCat(opening, decision::Summarize(tally), ".", advice)};
  for (const auto& [text, nodes] : tally) diagnosis.causes += text;
  return diagnosis;
}

}  // namespace

decision::PodNeeds NeedsInAffinity(const SteeredPod& pod, const decision::PodNeeds& current,
                                   const State& state, const cluster::View& view) {
  std::map<std::string, const SavedNeed*> named = NamedBy(pod, state);
  decision::PodNeeds needs;
  for (const matcher::Need& need : current.needs) {
    if (named.erase(KeyOf(need, pod.pod.ns)) != 0 || need.origin == matcher::Origin::kPlatform)
      needs.needs.push_back(need);
  }
  for (const auto& [key, saved] : named) {
    // The saved image may be another namespace's.
    matcher::Need& need = needs.needs.emplace_back(saved->need);
    need.image.clear();
    need.object = "when it was created; a new Pod would need something else";
  }
  needs.presuming = decision::Presuming::Of(pod.pod, view);
  return needs;
}

std::vector<const SavedNeed*> DueToLapse(const SteeredPod& pod, const decision::Decision& decision,
                                         const State& state, const cluster::View& view) {
  const decision::PodNeeds& needs = decision.needs();
  const std::map<std::string, const SavedNeed*> named = NamedBy(pod, state);
  std::vector<const SavedNeed*> due;
  for (size_t i = 0; i < needs.needs.size(); ++i) {
    if (needs.needs[i].strength != matcher::Strength::kPresumed || decision.IsInForce(i)) continue;
    // A Pod cannot have another namespace's need lapse by naming its label.
    const auto own = named.find(KeyOf(needs.needs[i], pod.pod.ns));
    if (own != named.end()) due.push_back(own->second);
  }
  if (due.empty() || (needs.presuming && needs.presuming->has_lapsed)) return due;
  // An early lapse lets in the Pod's siblings too, so it must be of use to this one.
  const decision::Placement placement(pod.pod.placement);
  if (!workloads::HasHome(decision, placement, *view.index)) due.clear();
  return due;
}

std::set<std::string> LostHashes(const SteeredPod& pod, const State& state) {
  std::set<std::string> lost;
  for (const Expressions& alternative : pod.added.value_or(std::vector<Expressions>())) {
    for (const Expression& each : alternative) {
      const std::string hash(cluster::HashInLabel(each.key));
      if (cluster::IsSteeringLabel(each.key) && cluster::IsHash(hash) &&
          state.Find(hash) == nullptr)
        lost.insert(hash);
    }
  }
  return lost;
}

std::optional<Diagnosis> Diagnose(const SteeredPod& pod, const decision::Decision& decision,
                                  const cluster::View& view) {
  const decision::Placement placement(pod.pod.placement);
  const workloads::Assessment assessment(decision, placement, *view.index);
  const matcher::Bitmap& eligible = assessment.eligible();
  const matcher::Bitmap rejected =
      matcher::Where(eligible, [&](matcher::Slot slot) { return !decision.Passes(slot); });
  const size_t count = matcher::Count(eligible);
  if (rejected != eligible) {
    const matcher::Bitmap presumed = matcher::Where(
        rejected, [&](matcher::Slot slot) { return decision.IsPresumed(decision.CauseOf(slot)); });
    if (!matcher::HasMore(presumed, {})) return std::nullopt;
    return Summed(kPresumedReason, "The Pod waits for one of the nodes that fit, since ",
                  decision::TallyCauses(decision, presumed));
  }
  if (count == 0) return std::nullopt;
  decision::Tally tally = decision::TallyCauses(decision, eligible);
  // A DaemonSet's Pod is meant for its own node alone.
  if (!pod.of_daemon_set()) tally.merge(assessment.RuledOut());
  return Summed(
      kNoFittingNodeReason,
      absl::StrCat(
          "0/", count,
          count == view.index->node_count() ? " nodes fit: " : " nodes that the Pod can use fit: "),
      tally, AdviceFor(pod));
}

}  // namespace nodefit::steering
