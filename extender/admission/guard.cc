#include "extender/admission/guard.h"

#include <optional>
#include <set>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "extender/decision/needs/annotations.h"
#include "extender/decision/pods/workload.h"
#include "matcher/base/text.h"
#include "matcher/features/names.h"

namespace nodefit::admission {
namespace {

// Refusing a mirror Pod would only hide it; refusing to change a terminating one would keep its
// finalizers from being removed.
bool AlwaysPasses(const doc::Value& pod) {
  return decision::IsMirrorPod(pod) || !pod["metadata"]["deletionTimestamp"].is_null();
}

// One call of Judge().
class PodReview {
 public:
  PodReview(const Review& review, const cluster::View& view, images::ImageSource& images,
            decision::Decider& decider, decision::Tags tags)
      : review_(review),
        view_(view),
        config_(*view.config),
        images_(images),
        decider_(decider),
        tags_(tags),
        pod_(decision::Pod::From(review.pod(), view)),
        slot_(view.index->Find(pod_.node_name)) {
    if (!review.ns().empty()) pod_.ns = review.ns();
    pod_.placement.pinned_to = pod_.node_name;
  }

  Finding Conclude() && {
    if (AlwaysPasses(review_.pod()) || pod_.IsExempt(config_)) return {};
    if (slot_ != matcher::kNoSlot) finding_.node = &view_.index->node(slot_);
    finding_.objection = Objection();
    if (!finding_.objection.empty()) {
      // The mode depends only on the namespace and the node.
      finding_.enforced = decider_.Decide(pod_.ns, {}, view_).Enforced(slot_);
    }
    return std::move(finding_);
  }

 private:
  std::string Objection() {
    const decision::Pod change = Change();
    const absl::StatusOr<decision::PodRequests> requests = decision::ReadRequests(change, view_);
    if (!requests.ok()) return std::string(requests.status().message());
    std::set<std::string> needed(requests->declared_features.begin(),
                                 requests->declared_features.end());
    for (const std::string& name : AnnotatedBefore()) needed.erase(name);
    const bool updates_bound_pod = !review_.creates() && !pod_.node_name.empty();
    if (updates_bound_pod && view_.InfersDeclaredFeatures()) {
      for (std::string& name : config_.declared.catalog.ForUpdate(review_.old_pod(), review_.pod(),
                                                                  view_.KubernetesVersion())) {
        needed.insert(std::move(name));
      }
    }
    for (const std::string& name : config_.declared.draining) {
      if (!needed.contains(name)) continue;
      return absl::StrCat("the feature ", name,
                          " is being rolled back; no new Pod or change may need it");
    }

    const bool pinned = !pod_.node_name.empty() && (review_.creates() || !NewImages().empty());
    const bool may_drain = review_.creates() && !config_.declared.draining.empty();
    if (pinned || may_drain || !requests->tags.empty()) {
      if (std::string objection = Decide(change, pinned); !objection.empty()) return objection;
    }
    return updates_bound_pod ? CheckDeclared(std::move(needed)) : "";
  }

  // The Pod with only what this request brings, so that an old mistake blocks no other change.
  decision::Pod Change() const {
    decision::Pod change = pod_;
    if (review_.creates()) return change;
    change.inferred_features.clear();
    const doc::Value& before = review_.old_pod()["metadata"]["annotations"];
    std::erase_if(change.annotations, [&](const auto& annotation) {
      const doc::Value* old = before.Find(annotation.first);
      return old != nullptr && old->text() == annotation.second;
    });
    return change;
  }

  // Those that an update gives to a container. No scheduler sees that.
  std::vector<std::string> NewImages() const {
    std::vector<std::string> images = pod_.images;
    for (const char* key : {"containers", "initContainers"}) {
      for (const doc::Value& container : review_.old_pod()["spec"][key].items())
        std::erase(images, container["image"].text());
    }
    return images;
  }

  std::vector<std::string> AnnotatedBefore() const {
    if (review_.creates()) return {};
    return SplitList(
        review_.old_pod()["metadata"]["annotations"][decision::kDeclaredAnnotation].text());
  }

  // What needs the Pod's images: whether they have its tags, need a draining feature, and fit its
  // node.
  std::string Decide(const decision::Pod& pod, bool pinned) {
    const decision::Decision decision = decider_.Decide(pod, view_, images_, tags_);
    finding_.pending_lookups = decision.needs().pending_lookups;
    if (decision.hold() == matcher::Reason::kInvalidAnnotation ||
        (decision.hold() == matcher::Reason::kDraining && review_.creates())) {
      return decision.Describe(decision.CauseOf(slot_));
    }
    if (!pinned) return "";
    if (review_.creates()) return DescribeMismatch(decision);
    decision::Pod update = pod_;
    update.images = NewImages();
    update.volume_images.clear();
    decision::PodNeeds needs = decision::NeedsOf(update, view_, images_, tags_);
    std::erase_if(needs.needs, [](const matcher::Need& need) { return need.image.empty(); });
    return DescribeMismatch(decider_.Decide(pod_.ns, std::move(needs), view_));
  }

  std::string DescribeMismatch(const decision::Decision& decision) const {
    const auto mismatch = decision.KnownMismatch(slot_);
    if (!mismatch) return "";
    return absl::StrCat(NodeName(), " does not fit the Pod: ", decision.Describe(*mismatch));
  }

  std::string CheckDeclared(std::set<std::string> needed) {
    if (needed.empty()) return "";
    const auto objection = [&](absl::string_view clause) {
      return absl::StrCat("the update needs the feature", needed.size() == 1 ? " " : "s ",
                          absl::StrJoin(needed, ", "), ", ", clause);
    };
    if (!view_.synced) return objection("and nodefit is still loading the cluster's nodes");
    if (finding_.node == nullptr)
      return objection("and " + NodeName() + " is not known to nodefit");
    const matcher::Feature::Elements declared =
        finding_.node->features.Find(matcher::kDeclaredFeatures)->flags();
    std::erase_if(needed,
                  [&](const std::string& name) { return declared.IndexOf(name).has_value(); });
    if (!needed.empty()) return objection("which " + NodeName() + " does not declare");
    // The Pod cannot go elsewhere, and the last report is the best that is known.
    if (cluster::HasTrustFlag(*finding_.node, "stale")) {
      finding_.caution = NodeName() + " has no recent heartbeat to vouch for its declared features";
    }
    return "";
  }

  std::string NodeName() const { return "node " + Quoted(pod_.node_name); }

  const Review& review_;
  const cluster::View& view_;
  const config::Config& config_;
  images::ImageSource& images_;
  decision::Decider& decider_;
  decision::Tags tags_;
  decision::Pod pod_;
  matcher::Slot slot_;
  Finding finding_;
};

}  // namespace

Finding Judge(const Review& review, const cluster::View& view, images::ImageSource& images,
              decision::Decider& decider, decision::Tags tags) {
  return PodReview(review, view, images, decider, tags).Conclude();
}

}  // namespace nodefit::admission
