#include "extender/steering/controllers/daemon_keeper.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "extender/cluster/steering_marks.h"
#include "extender/decision/pods/workload.h"
#include "extender/decision/workloads/assessment.h"
#include "extender/io/kube/pods.h"
#include "matcher/doc/json.h"

namespace nodefit::steering {

bool DaemonKeeper::DaemonStore::Change(Daemons& daemons, absl::string_view json, bool deleted) {
  doc::Value object =
      doc::ParseJson(json, {.omit = {"managedFields", "status"}}).value_or(doc::Value());
  const std::string label =
      DaemonLabel(object["metadata"]["namespace"].text(), object["metadata"]["name"].text());
  if (deleted ||
      !NodeAffinity::Of(object["spec"]["template"]["spec"]).SteeringLabels().contains(label)) {
    return daemons.objects.erase(label) != 0;
  }
  daemons.objects[label] = std::make_shared<const doc::Value>(std::move(object));
  return true;
}

DaemonKeeper::DaemonKeeper(const Context& context)
    : Controller(context, {"steering_daemon_keeper", 1, 2},
                 {&context.views.changed(), &context.images.changed(), &context.slow_lane.changed(),
                  &context.leadership.changed()}),
      context_(context),
      patch_lane_(context.queue.AddLane({"steering_daemon_nodes", 2, 25})),
      decider_(&context.slow_lane, matcher::VerdictCache::kSmallBytes),
      daemons_({[this] { Poke(); }, [] { return true; }}),
      watch_({.resource = "daemonsets",
              .path = "/apis/apps/v1/daemonsets",
              .watch_timeout = context.views.Latest()->config->watch_timeout,
              .optional = true},
             context.api, daemons_, context.registry) {}

void DaemonKeeper::Pending(const control::PendingPod& pending) {
  if (!IsGated(pending.object)) return NoLongerPending(pending.pod.uid, {});
  SteeredPod pod = SteeredPod::Of(pending.pod, pending.object);
  if (!pod.of_daemon_set()) return;
  gated_.Put(std::move(pod));
  Poke();
}

void DaemonKeeper::NoLongerPending(const std::string& uid, const doc::Value& /*last_seen*/) {
  if (gated_.Forget(uid)) Poke();
}

absl::Duration DaemonKeeper::Reconcile() {
  if (!std::exchange(is_watching_, true)) watch_.Start();
  gated_.Current();
  const std::shared_ptr<const Daemons> daemons = daemons_.Latest();
  may_have_labels_ |= !daemons->objects.empty();
  if (!context_.leadership.leads() || daemons->listing != cluster::Listing::kDone ||
      !may_have_labels_) {
    return kIdle;
  }
  const cluster::ViewPtr view = context_.views.Latest();
  const std::map<std::string, Nodes> nodes_by_label = NodesByLabel(*view->index);
  may_have_labels_ = !nodes_by_label.empty();
  bool has_patched = false;
  for (const auto& [label, nodes] : nodes_by_label) {
    const auto found = daemons->objects.find(label);
    has_patched |=
        Keep(label, found != daemons->objects.end() ? found->second.get() : nullptr, nodes, *view);
  }
  // A patch that has failed is sent again.
  if (has_patched) return absl::Seconds(5);
  return may_have_labels_ ? images::KeepInUseEvery(*view->config) : kIdle;
}

std::map<std::string, DaemonKeeper::Nodes> DaemonKeeper::NodesByLabel(
    const matcher::Snapshot& index) {
  std::map<std::string, Nodes> found;
  matcher::ForEachSlot(index.Occupied(), [&](matcher::Slot slot) {
    cluster::ForEachSteeringLabel(index.node(slot), [&](absl::string_view label) {
      if (absl::StartsWith(label, cluster::kDaemonPrefix))
        found[std::string(label)].labelled.insert(slot);
    });
  });
  for (const auto& [uid, entry] : gated_.Current()) {
    if (const matcher::Slot slot = index.Find(entry.pod.daemon_node); slot != matcher::kNoSlot)
      found[DaemonLabel(entry.pod.pod.ns, entry.pod.daemon_set)].with_gated_pod.insert(slot);
  }
  return found;
}

bool DaemonKeeper::Keep(const std::string& label, const doc::Value* object, const Nodes& nodes,
                        const cluster::View& view) {
  const matcher::Snapshot& index = *view.index;
  const decision::Pod pod = object != nullptr ? PodOfDaemonSet(*object, view) : decision::Pod();
  if (object == nullptr || !Steers(view, pod)) {
    for (const matcher::Slot slot : nodes.labelled) Readmit(index.node(slot), label);
    return !nodes.labelled.empty();
  }
  images::ImageStore::Reader images(context_.images);
  const decision::Decision decision = decider_.Decide(pod, view, images);
  if (decision.provisional() || decision.hold() ||
      std::ranges::any_of(decision.needs().images, &decision::PodImage::is_unknown)) {
    return false;
  }
  bool has_patched = false;
  for (const matcher::Slot slot : nodes.labelled) {
    if (!decision.Passes(slot)) continue;
    Readmit(index.node(slot), label);
    has_patched = true;
  }
  // A version that runs nowhere must stall, and not replace the old one with nothing.
  const decision::Placement placement(pod.placement);
  if (!workloads::HasHome(decision, placement, index)) return has_patched;
  for (const matcher::Slot slot : nodes.with_gated_pod) {
    const matcher::Node& node = index.node(slot);
    if (nodes.labelled.contains(slot) || decision.Passes(slot)) continue;
    if (!decision.KnownMismatch(slot) && WallTime() < FeatureDeadlineOf(node, *view.config))
      continue;
    LeaveOut(node, *object, decision.Describe(decision.CauseOf(slot)));
    has_patched = true;
  }
  return has_patched;
}

void DaemonKeeper::Readmit(const matcher::Node& node, const std::string& label) {
  const NodeChange change{std::string(cluster::UidOf(node)), {{label, std::nullopt}}};
  context_.queue.Add(patch_lane_, node.name + label, [this, name = node.name, change] {
    Patch(name, change).IgnoreError();
    return control::WorkQueue::kDone;
  });
}

void DaemonKeeper::LeaveOut(const matcher::Node& node, const doc::Value& object,
                            const std::string& cause) {
  const doc::Value& metadata = object["metadata"];
  const control::EventRecorder::Object daemons{"apps/v1", "DaemonSet", metadata["namespace"].text(),
                                               metadata["name"].text(), metadata["uid"].text()};
  const std::string label = DaemonLabel(daemons.ns, daemons.name);
  const NodeChange change{std::string(cluster::UidOf(node)), {{label, "true"}}};
  context_.queue.Add(patch_lane_, node.name + label, [=, this, name = node.name] {
    // Under maxSurge the old Pod still runs beside the gated one, and its owner wants no gap.
    bool runs_there = false;
    const auto visit = [&](const doc::Value& pod) {
      runs_there |= decision::ControllerOf(pod)["uid"].text() == daemons.uid &&
                    pod["metadata"]["deletionTimestamp"].is_null();
    };
    const kube::PodQuery on_node{
        .ns = daemons.ns, .fields = "spec.nodeName=" + name, .cached = true};
    if (kube::ListPods(context_.api, on_node, visit, &context_.queue.stopping()).ok() &&
        !runs_there && Patch(name, change).ok()) {
      context_.events.WarnObject(
          daemons, {"NodesLeftOut", cause,
                    absl::StrCat("It runs no Pod on ", name, " and the like, since ", cause)});
    }
    return control::WorkQueue::kDone;
  });
}

absl::Status DaemonKeeper::Patch(const std::string& node, const NodeChange& change) {
  if (!context_.leadership.leads()) return absl::CancelledError("no longer leading");
  absl::Status status = ChangeNode(context_.api, node, change, &context_.queue.stopping());
  context_.metrics.node_writes.Note(status, node);
  return status;
}

}  // namespace nodefit::steering
