#include "extender/admission/guard.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "matcher/doc/text.h"
#include "matcher/features/names.h"

namespace nodefit::admission {
namespace {

// Refusing a mirror Pod would only hide it; refusing to change a terminating one would keep its
// finalizers from being removed.
bool AlwaysPasses(const doc::Value& pod) {
  const doc::Value& metadata = pod["metadata"];
  return metadata["annotations"].Find("kubernetes.io/config.mirror") != nullptr ||
         !metadata["deletionTimestamp"].is_null();
}

// One call of Judge().
class Hearing {
 public:
  Hearing(const Review& review, const cluster::View& view, policy::Decider& decider)
      : review_(review),
        view_(view),
        config_(*view.config),
        decider_(decider),
        pod_(policy::Pod::From(review.pod(), view)),
        slot_(view.index->Find(pod_.node_name)) {
    if (!review.ns().empty()) pod_.ns = review.ns();
  }

  Ruling Rule() && {
    if (AlwaysPasses(review_.pod()) || pod_.node_critical || config_.IsExempt(pod_.ns)) return {};
    if (slot_ != matcher::kNoSlot) ruling_.node = &view_.index->node(slot_);
    ruling_.objection = Objection();
    if (!ruling_.objection.empty()) {
      // The mode depends only on the namespace and the node.
      ruling_.enforced = decider_.Decide({.ns = pod_.ns}, view_).Enforced(slot_);
    }
    return std::move(ruling_);
  }

 private:
  std::string Objection() {
    const policy::Pod change = Change();
    const absl::StatusOr<policy::PodRequests> requests = policy::ReadRequests(change, view_);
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

    const bool pinned = review_.creates() && !pod_.node_name.empty();
    const bool may_drain = review_.creates() && !config_.declared.draining.empty();
    if (pinned || may_drain || !requests->tags.empty()) {
      if (std::string objection = Decide(change, pinned); !objection.empty()) return objection;
    }
    return updates_bound_pod ? CheckDeclared(std::move(needed)) : "";
  }

  // The Pod with only what this request brings, so that an old mistake blocks no other change.
  policy::Pod Change() const {
    policy::Pod change = pod_;
    if (review_.creates()) return change;
    change.inferred_features.clear();
    const doc::Value& before = review_.old_pod()["metadata"]["annotations"];
    std::erase_if(change.annotations, [&](const auto& annotation) {
      const doc::Value* old = before.Find(annotation.first);
      return old != nullptr && old->text() == annotation.second;
    });
    return change;
  }

  std::vector<std::string> AnnotatedBefore() const {
    if (review_.creates()) return {};
    return doc::SplitList(
        review_.old_pod()["metadata"]["annotations"][policy::kDeclaredAnnotation].text());
  }

  // What needs the Pod's images: whether they have its tags, need a draining feature, and fit its
  // node.
  std::string Decide(const policy::Pod& pod, bool pinned) {
    const policy::Decision decision = decider_.Decide(pod, view_);
    ruling_.pending_lookups = decision.pending_lookups();
    if (decision.hold() == policy::Reason::kInvalidAnnotation ||
        (decision.hold() == policy::Reason::kDraining && review_.creates())) {
      return decision.Describe(decision.CauseOf(slot_));
    }
    const auto mismatch = pinned ? decision.KnownMismatch(slot_) : std::nullopt;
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
    if (ruling_.node == nullptr) return objection("and " + NodeName() + " is not known to nodefit");
    const matcher::Feature::Elements declared =
        ruling_.node->features.Find(matcher::kDeclaredFeatures)->flags();
    std::erase_if(needed,
                  [&](const std::string& name) { return declared.IndexOf(name).has_value(); });
    if (!needed.empty()) return objection("which " + NodeName() + " does not declare");
    // The Pod cannot go elsewhere, and the last report is the best that is known.
    if (cluster::HasTrustFlag(*ruling_.node, "stale")) {
      ruling_.caution = NodeName() + " has no recent heartbeat to vouch for its declared features";
    }
    return "";
  }

  std::string NodeName() const { return "node " + doc::Quoted(pod_.node_name); }

  const Review& review_;
  const cluster::View& view_;
  const config::Config& config_;
  policy::Decider& decider_;
  policy::Pod pod_;
  matcher::Slot slot_;
  Ruling ruling_;
};

}  // namespace

Ruling Judge(const Review& review, const cluster::View& view, policy::Decider& decider) {
  return Hearing(review, view, decider).Rule();
}

}  // namespace nodefit::admission
