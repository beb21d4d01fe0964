#include "extender/repair/cluster_calls.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "extender/decision/eligibility/affinity.h"
#include "extender/decision/workloads/label_selector.h"
#include "extender/io/http_client/url.h"
#include "extender/io/kube/pods.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/documents.h"

namespace nodefit::repair {

using doc::Value;

absl::StatusOr<Value> ClusterCalls::Get(std::string path) const {
  return api_.Do({.path = std::move(path), .timeout = absl::Seconds(5), .cancelled = &cancelled_});
}

absl::StatusOr<Value> ClusterCalls::GetController(const CrashedPod& crashed) const {
  const Owner& owner = crashed.bound.owner;
  return Get(absl::StrCat(owner.api_version == "v1" ? "/api/v1" : "/apis/apps/v1", "/namespaces/",
                          net::Escape(crashed.pod.ns), "/", absl::AsciiStrToLower(owner.kind), "s/",
                          net::Escape(owner.name)));
}

absl::StatusOr<bool> ClusterCalls::IsPlacedByNodefit(const decision::Pod& present,
                                                     const decision::Pod& next,
                                                     const config::Config& config) const {
  if (!next.node_name.empty() || config.IsExempt("", next.priority_class)) return false;
  // A webhook may give the Pods a scheduler that their template does not name.
  const bool names_none = next.scheduler_name == decision::Pod().scheduler_name;
  if (config.Serves((names_none ? present : next).scheduler_name)) return true;
  const config::Config::Steering& steering = config.steering;
  if (!steering.enabled || steering.namespace_selector.empty()) return steering.enabled;
  const auto selector = workloads::LabelSelector::Parse(steering.namespace_selector);
  if (!selector.ok()) return doc::WithContext("steering.namespaceSelector", selector.status());
  NODEFIT_ASSIGN_OR_RETURN(const Value ns, Get("/api/v1/namespaces/" + net::Escape(present.ns)));
  return selector->Selects(ns);
}

absl::StatusOr<Inquiry> ClusterCalls::Inquire(const Diagnosis& diagnosis,
                                              const cluster::View& view) const {
  const CrashedPod& crashed = *diagnosis.crashed;
  const absl::StatusOr<Value> controller = GetController(crashed);
  if (absl::IsNotFound(controller.status())) return Inquiry();
  if (!controller.ok()) return controller.status();
  const Value& metadata = (*controller)["metadata"];
  const decision::Pod next = decision::Pod::From((*controller)["spec"]["template"], view);
  Inquiry inquiry{
      .will_be_replaced = metadata["uid"].text() == crashed.bound.owner.uid &&
                          metadata["deletionTimestamp"].is_null(),
      .awaits_predecessor = diagnosis.has_failing_predecessor &&
                            (*controller)["spec"]["podManagementPolicy"].text() != "Parallel"};
  NODEFIT_ASSIGN_OR_RETURN(inquiry.replacement_is_placed,
                           IsPlacedByNodefit(crashed.pod, next, *view.config));

  matcher::Bitmap homes = diagnosis.homes;
  for (const std::string& name : crashed.bound.claims) {
    NODEFIT_ASSIGN_OR_RETURN(const Value claim,
                             Get(kube::CorePath(crashed.pod.ns, "persistentvolumeclaims", name)));
    // Such a claim can be had by no new Pod, and its data goes with this one.
    if (!claim["metadata"]["deletionTimestamp"].is_null()) return inquiry;
    const std::string& volume_name = claim["spec"]["volumeName"].text();
    if (volume_name.empty()) continue;
    NODEFIT_ASSIGN_OR_RETURN(const Value volume,
                             Get("/api/v1/persistentvolumes/" + net::Escape(volume_name)));
    const auto affinity = decision::NodeAffinity::OfVolume(volume);
    // Without an affinity it would be another, empty folder on another node.
    if (affinity.terms().empty() && volume["spec"]["hostPath"].is_map()) return inquiry;
    homes = matcher::Where(
        homes, [&](matcher::Slot slot) { return affinity.TermsAllow(view.index->node(slot)); });
  }
  inquiry.volumes_allow_a_home = matcher::HasMore(homes, {});
  return inquiry;
}

Owner ClusterCalls::WorkloadOf(const CrashedPod& crashed) const {
  const Owner& owner = crashed.bound.owner;
  if (owner.kind != "ReplicaSet" || owner.api_version != "apps/v1") return owner;
  Owner above = OwnerOf(GetController(crashed).value_or(Value()));
  return above.uid.empty() ? owner : above;
}

absl::Status ClusterCalls::Evict(const CrashedPod& crashed, bool dry_run) const {
  kube::Call call = kube::EvictionCall(crashed.pod.ns, crashed.pod.name, crashed.bound.uid,
                                       crashed.bound.resource_version, dry_run);
  call.timeout = kEntryHoldsFor / 2;
  call.cancelled = &cancelled_;
  // Send(), since a call that is repeated could come later than its entry in the ledger holds.
  NODEFIT_ASSIGN_OR_RETURN(const net::Response reply, api_.Send(call));
  return kube::StatusOf(reply.status, reply.body);
}

}  // namespace nodefit::repair
