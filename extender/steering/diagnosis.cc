#include "extender/steering/diagnosis.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "extender/cluster/steering_marks.h"
#include "extender/policy/tally.h"
#include "matcher/doc/json.h"

namespace nodefit::steering {
namespace {

// A DaemonSet makes a Pod for every node that its template allows, and waits for all of them.
std::string AdviceForDaemonSet(const SteeredPod& pod) {
  if (!pod.of_daemon_set || !pod.added || pod.added->empty()) return "";
  NodeAffinity affinity;
  affinity.Add({.alternatives = {pod.added->front()}});
  return absl::StrCat(
      " To let the DaemonSet's rollout finish, give its template this affinity, or add these "
      "expressions to each term that it has: ",
      doc::ToJson(doc::Value::Map().Set("nodeAffinity", affinity.ToValue())));
}

}  // namespace

policy::PodNeeds NeedsInAffinity(const SteeredPod& pod, const policy::PodNeeds& current,
                                 const State& state) {
  std::set<std::string> named;
  for (const std::string& key : pod.affinity.SteeringLabels())
    named.emplace(cluster::HashInLabel(key));
  policy::PodNeeds needs;
  for (const matcher::Need& need : current.needs) {
    if (named.erase(HashOf(need)) != 0 || need.origin == matcher::Origin::kPlatform)
      needs.needs.push_back(need);
  }
  for (const std::string& hash : named) {
    const SavedNeed* saved = state.Find(hash);
    if (saved == nullptr) continue;
    // The saved image may be another namespace's.
    matcher::Need& need = needs.needs.emplace_back(saved->need);
    need.image.clear();
    need.object = "when it was created; a new Pod would need something else";
  }
  return needs;
}

std::optional<Diagnosis> Diagnose(const SteeredPod& pod, const policy::Decision& decision,
                                  const cluster::View& view) {
  const NodeAffinity own = pod.OwnAffinity();
  bool some_passes = false;
  const matcher::Bitmap allowed = matcher::Where(view.index->Occupied(), [&](matcher::Slot slot) {
    if (some_passes || !own.Allows(view.index->node(slot))) return false;
    some_passes = decision.Passes(slot);
    return true;
  });
  const size_t count = matcher::Count(allowed);
  if (some_passes || count == 0) return std::nullopt;

  const policy::Tally tally = policy::TallyCauses(decision, allowed);
  Diagnosis diagnosis{
      absl::StrCat("0/", count,
                   count == view.index->node_count()
                       ? " nodes fit: "
                       : " nodes that the Pod's own selector and affinity allow fit: ",
                   policy::Summarize(tally), ".", AdviceForDaemonSet(pod))};
  for (const auto& [text, nodes] : tally) diagnosis.causes += text;
  return diagnosis;
}

}  // namespace nodefit::steering
