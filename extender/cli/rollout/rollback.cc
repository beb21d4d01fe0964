#include "extender/cli/rollout/rollback.h"

#include <algorithm>

#include "extender/decision/pods/workload.h"
#include "extender/io/kube/pods.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/declared/quantity.h"
#include "matcher/doc/documents.h"
#include "matcher/features/names.h"
#include "matcher/index/index_builder.h"

namespace nodefit::reports {
namespace {

using doc::Value;

void AddAmounts(const Value& resources, Amounts& sum) {
  const auto amount = [&resources](const char* name) {
    return matcher::Quantity::Parse(resources[name].text())
        .value_or(matcher::Quantity())
        .ToDouble();
  };
  sum.cpu += amount("cpu");
  sum.memory_bytes += amount("memory");
}

// Of the containers that run side by side, unless the Pod has requests of its own.
Amounts RequestsOf(const Value& spec) {
  Amounts containers;
  for (const Value& each : spec["containers"].items()) {
    AddAmounts(each["resources"]["requests"], containers);
  }
  for (const Value& each : spec["initContainers"].items()) {
    if (each["restartPolicy"].text() == "Always") {
      AddAmounts(each["resources"]["requests"], containers);
    }
  }
  Amounts own;
  AddAmounts(spec["resources"]["requests"], own);
  return {std::max(own.cpu, containers.cpu), std::max(own.memory_bytes, containers.memory_bytes)};
}

bool IsBeingResized(const Value& pod) {
  const std::vector<Value>& conditions = pod["status"]["conditions"].items();
  return std::any_of(conditions.begin(), conditions.end(), [](const Value& condition) {
    const std::string& type = condition["type"].text();
    return (type == "PodResizePending" || type == "PodResizeInProgress") &&
           condition["status"].text() == "True";
  });
}

// `view` as if every node were trusted, and all or none declared the feature. Both results have
// each node in the same slot.
cluster::View Supposing(cluster::View view, const std::string& feature, bool declared) {
  const matcher::FeaturePool pool;
  matcher::IndexBuilder builder;
  std::map<const matcher::Feature*, matcher::FeaturePtr> supposed;
  const auto suppose = [&](const matcher::Feature& real) {
    matcher::FeatureDraft draft{.name = std::string(real.name())};
    real.MergeInto(draft);
    if (real.name() == matcher::kTrustFeature) draft.flags = matcher::ElementList();
    if (real.name() == matcher::kDeclaredFeatures) {
      if (!draft.flags) draft.flags.emplace();
      std::erase_if(*draft.flags, [&](const auto& flag) { return flag.first == feature; });
      if (declared) draft.flags->emplace_back(feature, "");
    }
    return pool.Intern(std::move(draft));
  };
  matcher::ForEachSlot(view.index->Occupied(), [&](matcher::Slot slot) {
    const matcher::Node& node = view.index->node(slot);
    std::vector<matcher::FeaturePtr> parts;
    for (const matcher::FeaturePtr& real : node.features.features()) {
      matcher::FeaturePtr& part = supposed[real.get()];
      if (part == nullptr) part = suppose(*real);
      parts.push_back(part);
    }
    builder.Put({node.name, matcher::FeatureSet::Merge(std::move(parts), pool), node.published});
  });
  view.index = builder.Publish();
  return view;
}

// The Pod without what could exempt it, hold it or rule nodes out, and so hide what its images
// need.
decision::Pod ImagesOf(decision::Pod pod) {
  pod.priority_class.clear();
  pod.inferred_features.clear();
  std::erase_if(pod.annotations,
                [](const auto& each) { return each.first != decision::kTagsAnnotation; });
  return pod;
}

// A node of which too little is known may be the one that the Pod runs on, so it counts too.
bool LosesANode(const decision::Decision& before, const decision::Decision& after,
                const matcher::Snapshot& index) {
  if (!before.needs().constrained()) return false;
  bool loses = matcher::HasMore(before.fitting(), after.fitting());
  matcher::ForEachSlot(index.Occupied(), [&](matcher::Slot slot) {
    loses = loses || (after.KnownMismatch(slot) && !before.KnownMismatch(slot));
  });
  return loses;
}

class Assessor {
 public:
  Assessor(const RolloutSession& session, const RollbackQuestion& question)
      : session_(session), question_(question), view_(*session.view) {}

  absl::StatusOr<RollbackReport> Assess() && {
    NODEFIT_ASSIGN_OR_RETURN(const rollout::StateStore::Stored stored, session_.store.Read());
    const std::set<std::string> isolated = rollout::IsolatedPools(stored.state);
    NODEFIT_RETURN_IF_ERROR(session_.api().List(
        cluster::kNodesPath, [&](const Value& node) { AddNode(node, isolated); }));
    NODEFIT_RETURN_IF_ERROR(
        kube::ListPods(session_.api(), {}, [this](const Value& pod) { AddPod(pod); }));
    if (!question_.skip_images) CheckImages();
    for (Candidate& candidate : candidates_) {
      if (candidate.found.cause.empty()) continue;
      report_.requested.cpu += candidate.requests.cpu;
      report_.requested.memory_bytes += candidate.requests.memory_bytes;
      report_.dependents.push_back(std::move(candidate.found));
    }
    return std::move(report_);
  }

 private:
  struct Candidate {
    Dependent found;  // Without a cause while it is not known to depend on the feature.
    Amounts requests;
  };

  void AddNode(const Value& object, const std::set<std::string>& isolated) {
    const matcher::Slot slot = view_.index->Find(object["metadata"]["name"].text());
    if (slot == matcher::kNoSlot || object["spec"]["unschedulable"].AsBool().value_or(false))
      return;
    const matcher::Node& node = view_.index->node(slot);
    const std::string pool(cluster::PoolOf(node));
    if (!Declares(node, question_.feature) || !cluster::HasTrustFlag(node, "ready") ||
        cluster::HasTrustFlag(node, "stale") || isolated.contains(pool)) {
      return;
    }
    const auto add_to = [&object](Capacity& capacity) {
      ++capacity.nodes;
      AddAmounts(object["status"]["allocatable"], capacity.allocatable);
    };
    add_to(report_.present);
    if (!Selects(question_.pools, pool)) add_to(report_.remaining);
  }

  void AddPod(const Value& object) {
    if (decision::HasEnded(object)) return;
    decision::Pod pod = decision::Pod::From(object, view_);
    Dependent found{pod.ns, pod.name, decision::WorkloadOf(object), pod.node_name};
    const matcher::Slot slot = view_.index->Find(pod.node_name);
    if (slot != matcher::kNoSlot)
      found.pool = std::string(cluster::PoolOf(view_.index->node(slot)));
    found.blocks = slot == matcher::kNoSlot || Selects(question_.pools, found.pool);
    found.cause = CauseIn(object);
    pods_.push_back(ImagesOf(std::move(pod)));
    candidates_.push_back({std::move(found), RequestsOf(object["spec"])});
  }

  // A Pod needs the feature whether or not nodefit enforces that, so exemptions, `infer` and
  // versions play no part.
  const char* CauseIn(const Value& pod) const {
    const auto lists = [this](const std::vector<std::string>& names) {
      return std::find(names.begin(), names.end(), question_.feature) != names.end();
    };
    if (lists(SplitList(pod["metadata"]["annotations"][decision::kDeclaredAnnotation].text()))) {
      return "annotation";
    }
    const matcher::DeclaredFeature* feature =
        view_.config->declared.catalog.Find(question_.feature);
    if (feature == nullptr) return "";
    if (feature->NeededBy(pod)) return "Pod spec";
    // The Pod does not say what its resize began from, so any resize may be one that needs it.
    return feature->update != nullptr && IsBeingResized(pod) ? "resize" : "";
  }

  // An image's spec depends on the feature if the feature decides whether some node fits it.
  void CheckImages() {
    cluster::View strict = view_;
    auto config = std::make_shared<config::Config>(*view_.config);
    config->exempt_namespaces.clear();
    config->declared.draining.clear();
    strict.config = std::move(config);
    const cluster::View with = Supposing(strict, question_.feature, true);
    const cluster::View without = Supposing(strict, question_.feature, false);
    serve::Runtime& runtime = *session_.runtime;
    decision::Decider decider_with;
    decision::Decider decider_without;
    runtime.VisitWithLookAhead(pods_, strict, [&](size_t i) {
      Candidate& candidate = candidates_[i];
      if (!candidate.found.cause.empty()) return;
      const decision::Decision before = runtime.DecideAndWait(decider_with, pods_[i], with);
      const decision::Decision after = runtime.DecideAndWait(decider_without, pods_[i], without);
      if (LosesANode(before, after, *with.index)) candidate.found.cause = "image spec";
      for (const decision::PodImage& image : before.needs().images) {
        if (image.is_volume || !image.is_unknown() || !candidate.found.blocks) continue;
        report_.unchecked[image.name] = std::string(image.state.failure.message());
      }
    });
  }

  const RolloutSession& session_;
  const RollbackQuestion& question_;
  const cluster::View& view_;
  std::vector<Candidate> candidates_;
  std::vector<decision::Pod> pods_;  // One for each candidate; see ImagesOf().
  RollbackReport report_;
};

}  // namespace

absl::StatusOr<RollbackReport> AssessRollback(const RolloutSession& session,
                                              const RollbackQuestion& question) {
  return Assessor(session, question).Assess();
}

}  // namespace nodefit::reports
