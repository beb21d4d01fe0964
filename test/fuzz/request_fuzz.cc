// The scheduler's and the API server's calls, and what is read from a Pod: annotations, declared
// features, quantities and affinity.

#include <map>

#include "absl/strings/match.h"
#include "extender/admission/advice.h"
#include "extender/admission/requirement_guard.h"
#include "extender/admission/review.h"
#include "extender/config/load.h"
#include "extender/decision/eligibility/placement.h"
#include "extender/decision/needs/annotations.h"
#include "extender/decision/workloads/templates.h"
#include "extender/scheduler/request.h"
#include "extender/steering/webhook/mutation.h"
#include "test/fuzz/fuzz.h"

namespace nodefit::fuzz {
namespace {

void TryPod(const doc::Value& old_pod, const doc::Value& pod) {
  static const cluster::View view{.config = *config::Load("")};
  decision::ReadRequests(decision::Pod::From(pod, view), view).IgnoreError();
  for (const workloads::Template& each : workloads::FindTemplates(pod).found)
    decision::Placement(decision::PlacementSpec::Of(each.pod)).cost();
  view.config->declared.catalog.ForUpdate(old_pod, pod, std::nullopt);
}

// The fuzzer's inputs are mostly small changes of each other, as replicas are.
void CompareWithLastOfOutline(const scheduler::NodesRequest& request, decision::Pod pod) {
  static auto* const by_outline = new std::map<std::string, decision::Pod>();
  if (by_outline->size() > 1000) by_outline->clear();
  pod.name = pod.uid = "";
  pod.created = pod.wants_tags_as_of = pod.unschedulable_since = absl::InfinitePast();
  Expect(by_outline->emplace(request.pod_outline(), pod).first->second == pod,
         "equal outlines to give the same Pod");
}

// It knows no image, so each Pod that has one is gated.
class NoImages : public images::ImageSource {
  images::ImageState Get(const images::ImageKey& /*key*/,
                         const images::Requester& /*requester*/) override {
    return {.pending = true};
  }
};

void TrySteering(const admission::Review& review) {
  static const cluster::View view{
      .config = *config::Parse(
          "{apiVersion: nodefit.io/v1alpha1, kind: Config, steering: {enabled: true}}", "config")};
  NoImages images;
  static decision::Decider decider;
  Expect(
      doc::ParseJson(review.AllowPatched(steering::Steer(review, view, {}, images, decider).patch))
          .ok(),
      "a reply to be JSON");
  steering::CheckSteered(review, view, images, decider);
  steering::SteerDaemonSet(review, view, images, decider);
  admission::Advise(review, view, images, decider, /*steers=*/true);
}

}  // namespace

void Try(absl::string_view input) {
  static scheduler::NodesRequest request;
  static const cluster::View view{.config = *config::Load("")};
  static const doc::Selection fields = decision::Pod::Fields(*view.config);
  if (request.Parse(input, fields).ok()) {
    const absl::StatusOr<doc::Value> whole = doc::ParseJson(input);
    // Each part of a request has the limit of depth to itself.
    Expect(whole.ok() || absl::StrContains(whole.status().message(), "nested deeper"),
           "an accepted request to be JSON");
    if (!whole.ok()) return;
    const doc::Value* pod = nullptr;
    for (const doc::Value& member : whole->members()) {
      if (absl::EqualsIgnoreCase(member.key(), "Pod")) pod = &member;
    }
    const auto read = [](const doc::Value& object) {
      decision::Pod result = decision::Pod::From(object, view);
      std::string& json = result.placement.json;
      json = doc::ToJson(doc::ParseJson(json).value_or(doc::Value()));
      return result;
    };
    const absl::StatusOr<doc::Value> chosen = request.TakePod();
    Expect(pod != nullptr && chosen.ok() && read(*pod) == read(*chosen),
           "the chosen fields to give the same Pod");
    if (!request.pod_outline().empty()) CompareWithLastOfOutline(request, read(*chosen));
    const scheduler::OfferedNodes& nodes = request.nodes();
    for (size_t i = 0; i < nodes.size(); ++i) {
      const absl::StatusOr<doc::Value> node = doc::ParseJson(nodes.json(i));
      Expect(node.ok() && (request.whole_nodes() || node->text() == nodes.name(i)),
             "a node's bytes to be its JSON");
    }
    TryPod({}, *chosen);
  }
  scheduler::PreemptRequest::Parse(input, fields).IgnoreError();
  if (const auto review = admission::Review::Parse(input); review.ok()) {
    TryPod(review->old_pod(), review->pod());
    TrySteering(*review);
    Expect(doc::ParseJson(review->Refuse(input)).ok(), "a reply to be JSON");
    if (review->WritesRequirement()) {
      Expect(doc::ParseJson(admission::AnswerRequirement(*review, view)).ok(),
             "a reply to be JSON");
    }
  }
}

}  // namespace nodefit::fuzz
