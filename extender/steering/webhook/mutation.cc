#include "extender/steering/webhook/mutation.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "extender/steering/model/demand.h"
#include "extender/steering/model/steered_pod.h"
#include "matcher/base/text.h"
#include "matcher/doc/json.h"

namespace nodefit::steering {
namespace {

using doc::Value;

// Nothing for a Pod that steering leaves alone. One that names its node cannot have a gate.
std::optional<SteeredPod> PodToSteer(const admission::Review& review, const cluster::View& view) {
  decision::Pod pod = decision::Pod::From(review.pod(), view);
  if (!review.ns().empty()) pod.ns = review.ns();
  pod.placement.MarkAdmitted();  // The API server's own plugins run before any webhook.
  if (!pod.node_name.empty() || !Steers(view, pod)) return std::nullopt;
  return SteeredPod::Of(std::move(pod), review.pod());
}

// Sets the member `key` of `parent`, which is at `path`. A patch below a missing parent would fail
// the Pod's creation, so such a parent is added whole.
void PatchMember(const Value& parent, const std::string& path, const std::string& key, Value value,
                 Value& patch) {
  Value operation = Value::Map().SetText("op", "add");
  if (parent.is_map()) {
    operation.SetText("path", absl::StrCat(path, "/", absl::StrReplaceAll(key, {{"/", "~1"}})))
        .Set("value", std::move(value));
  } else {
    operation.SetText("path", path).Set("value", Value::Map().Set(key, std::move(value)));
  }
  patch.Append(std::move(operation));
}

// A later webhook may have given a gated Pod its node, and the API server refuses a Pod with both.
Mutation UngateIfPinned(const Value& object) {
  Mutation mutation;
  if (object["spec"]["nodeName"].text().empty()) return mutation;
  if (const SteeredPod pod = SteeredPod::Of(object); pod.gated) {
    PatchMember(object["spec"], "/spec", "schedulingGates", GatesToValue(pod.other_gates),
                mutation.patch);
  }
  return mutation;
}

}  // namespace

Mutation Steer(const admission::Review& review, const cluster::View& view, const State& state,
               images::ImageSource& images, decision::Decider& decider) {
  const std::optional<SteeredPod> steered = PodToSteer(review, view);
  if (!steered) return UngateIfPinned(review.pod());
  decision::NodeAffinity affinity = steered->affinity;
  if (steered->added || steered->gated)
    affinity.Remove(steered->added.value_or(std::vector<decision::Expressions>()));

  decision::PodNeeds needs =
      decision::NeedsOf(steered->pod, view, images, decision::Tags::kCheckForNewPod);
  decider.HoldForProfile(needs, view);
  bool gates = needs.hold.has_value();
  decision::Additions additions;
  if (steered->of_daemon_set()) {
    gates = gates || !MayRunOnItsNode(*steered, decider.Decide(steered->pod.ns, needs, view), view);
  } else if (const Demand demand =
                 gates ? Demand() : Demand::Of(steered->pod.ns, needs, view, state, decider);
             gates || !demand.IsReadyIn(state)) {
    gates = true;
    affinity.Reserve(MostAlternatives(view, state));
  } else {
    additions = AdditionsFor(demand, state, *view.config, steered->takes_forecasts);
    affinity.Add(additions);
  }

  using enum Mutation::Kind;
  Mutation mutation{gates ? kGated : additions.empty() ? kUntouched : kSteered};
  mutation.needs = std::move(needs);
  const Value& object = review.pod();
  if (Value value = affinity.ToValue();
      doc::ToJson(value) != doc::ToJson(steered->affinity.ToValue())) {
    PatchMember(object["spec"]["affinity"], "/spec/affinity", "nodeAffinity", std::move(value),
                mutation.patch);
  }
  if (gates != steered->gated) {
    std::vector<std::string> names = steered->other_gates;
    if (gates) names.emplace_back(kGate);
    PatchMember(object["spec"], "/spec", "schedulingGates", GatesToValue(names), mutation.patch);
  }
  const Value& annotations = object["metadata"]["annotations"];
  const std::string record = AnnotationFor(additions);
  if ((!additions.empty() || steered->added) &&
      annotations[decision::kSteeredAnnotation].text() != record) {
    PatchMember(annotations, "/metadata/annotations", decision::kSteeredAnnotation,
                Value::String(record), mutation.patch);
  }
  return mutation;
}

admission::Finding CheckSteered(const admission::Review& review, const cluster::View& view,
                                images::ImageSource& images, decision::Decider& decider) {
  const std::optional<SteeredPod> steered = PodToSteer(review, view);
  if (!steered || steered->gated) return {};
  const decision::PodNeeds needs = decision::NeedsOf(steered->pod, view, images);
  admission::Finding finding{.pending_lookups = needs.pending_lookups};
  const auto object_to = [&finding](const std::string& what) {
    finding.enforced = true;
    finding.objection = absl::StrCat(
        "nodefit's steering has missed this: ", what,
        ". Its mutating webhook did not answer, or a later one changed the Pod. Try again, or "
        "create the Pod with the scheduling gate ",
        kGate);
  };
  if (needs.hold && !matcher::PassesByItself(needs.hold->reason)) {
    object_to(needs.hold->text);
  } else if (needs.hold) {
    finding.caution = "nodefit could not confirm that this Pod is steered: " + needs.hold->text;
  }
  // This replica may not have seen its node yet, so only what is known to be wrong counts.
  if (steered->of_daemon_set()) {
    const decision::Decision decision = decider.Decide(steered->pod.ns, needs, view);
    const matcher::Slot slot = view.index->Find(steered->daemon_node);
    if (decision.Passes(slot) || !decision.KnownMismatch(slot)) return finding;
  }
  for (const matcher::Need& need : needs.needs) {
    // An ordinary Pod is never refused for a fault of nodefit's.
    if (!need.RejectsUnknownNodes() || steered->affinity.Enforces(HashOf(need))) continue;
    object_to(absl::StrCat(need.image.empty() ? "the Pod" : Printable(need.image), " needs ",
                           need.check->Describe()));
  }
  return finding;
}

Value SteerDaemonSet(const admission::Review& review, const cluster::View& view,
                     images::ImageSource& images, decision::Decider& decider) {
  Value patch = Value::List();
  const Value& object = review.object();
  const Value& spec = object["spec"]["template"]["spec"];
  const std::string& name = object["metadata"]["name"].text();
  decision::NodeAffinity affinity = decision::NodeAffinity::Of(spec);
  decision::Pod pod = PodOfDaemonSet(object, view);
  pod.ns = review.ns();
  if (object["kind"].text() != "DaemonSet" || name.empty() || !spec.is_map() ||
      !affinity.terms().empty() || !Steers(view, pod)) {
    return patch;
  }
  const Expressions shuns = {{DaemonLabel(pod.ns, name), "DoesNotExist"}};
  const Value& before = review.old_object()["spec"]["template"];
  const bool had_it = decision::NodeAffinity::Of(before["spec"]).terms() ==
                      std::vector<NodeAffinity::Term>{{shuns}};
  if (!had_it) {
    if (doc::ToJson(before) == doc::ToJson(object["spec"]["template"])) return patch;
    const decision::Decision decision = decider.Decide(pod, view, images);
    if (!decision.hold() && decision.passing() == view.index->Occupied()) return patch;
  }
  affinity.Add({.alternatives = {shuns}});
  PatchMember(spec["affinity"], "/spec/template/spec/affinity", "nodeAffinity", affinity.ToValue(),
              patch);
  return patch;
}

}  // namespace nodefit::steering
