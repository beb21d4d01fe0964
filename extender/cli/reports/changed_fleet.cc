#include "extender/cli/reports/changed_fleet.h"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "extender/cli/host/inventory.h"
#include "extender/cli/rollout/session.h"
#include "extender/cluster/steering_marks.h"
#include "extender/io/system/files.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/features/names.h"
#include "matcher/index/index_builder.h"

namespace nodefit::reports {
namespace {

using matcher::FeaturePtr;
using matcher::Node;

// Whether the label says what kind of machine a node is, and not what it is used for.
bool IsMachineLabel(absl::string_view key) {
  constexpr auto kPrefixes = std::to_array<absl::string_view>(
      {"kubernetes.io/arch", "kubernetes.io/os", "beta.kubernetes.io/",
       "node.kubernetes.io/instance-type", "node.kubernetes.io/windows-build", "nvidia.com/",
       "amd.com/", "karpenter.k8s.aws/instance-", "cloud.google.com/gke-accelerator",
       "cloud.google.com/machine-family"});
  return absl::StrContains(key, "feature.node.kubernetes.io/") ||
         std::any_of(kPrefixes.begin(), kPrefixes.end(),
                     [&](absl::string_view prefix) { return absl::StartsWith(key, prefix); });
}

// Whether the feature belongs to a node's place in the cluster, and not to its machine.
bool StaysWithTheNode(absl::string_view feature) {
  return feature == cluster::kGroupFeature || feature == cluster::kTaintsFeature ||
         feature == cluster::kSteeringLabelsFeature || feature == matcher::kTrustFeature;
}

void CopyElements(const matcher::Feature::Elements& from,
                  const std::function<bool(absl::string_view)>& wanted, matcher::ElementList& to) {
  for (size_t i = 0; i < from.size(); ++i) {
    if (wanted(from.name(i))) to.emplace_back(from.name(i), from.value(i));
  }
}

Node LikeNode(const Node& own, const Node& model, const matcher::FeaturePool& pool) {
  matcher::ElementList labels;
  CopyElements(own.features.Find(matcher::kNodeLabels)->attributes(), std::not_fn(IsMachineLabel),
               labels);
  CopyElements(model.features.Find(matcher::kNodeLabels)->attributes(), IsMachineLabel, labels);
  std::vector<FeaturePtr> parts = {
      pool.Intern({.name = std::string(matcher::kNodeLabels), .attributes = std::move(labels)})};
  for (const FeaturePtr& feature : own.features.features()) {
    if (StaysWithTheNode(feature->name())) parts.push_back(feature);
  }
  for (const FeaturePtr& feature : model.features.features()) {
    if (!StaysWithTheNode(feature->name()) && feature->name() != matcher::kNodeLabels)
      parts.push_back(feature);
  }
  return {own.name, matcher::FeatureSet::Merge(std::move(parts), pool), model.published};
}

Node LikeInventory(const Node& own, const host::Inventory& inventory, Undiscovered undiscovered,
                   const matcher::FeaturePool& pool) {
  const bool keeps = undiscovered == Undiscovered::kStayAsTheyAre;
  std::vector<FeaturePtr> parts = inventory.features.features();
  for (const FeaturePtr& feature : own.features.features()) {
    const std::string name(feature->name());
    if (name == cluster::kKernelMismatchFeature) continue;
    if (!keeps && !matcher::IsDerivedFeature(name)) continue;
    if (!inventory.WhyUnknown(name).empty()) {
      parts.push_back(feature);
    } else if (const auto unseen = inventory.unseen.find(name); unseen != inventory.unseen.end()) {
      const auto is_unseen = [&](absl::string_view element) {
        return std::count(unseen->second.begin(), unseen->second.end(), element) != 0;
      };
      matcher::FeatureDraft kept{.name = name};
      if (feature->has_flags()) CopyElements(feature->flags(), is_unseen, kept.flags.emplace());
      if (feature->has_attributes())
        CopyElements(feature->attributes(), is_unseen, kept.attributes.emplace());
      parts.push_back(pool.Intern(std::move(kept)));
    }
  }
  return {own.name, matcher::FeatureSet::Merge(std::move(parts), pool),
          inventory.complete || (keeps && own.published)};
}

using Remake = std::function<Node(const Node&, Undiscovered)>;

absl::StatusOr<Remake> ReadModel(const std::string& model, const cluster::View& view,
                                 const matcher::FeaturePool& pool) {
  if (const matcher::Slot slot = view.index->Find(model); slot != matcher::kNoSlot) {
    const Node& node = view.index->node(slot);
    if (view.has_node_features && !node.published) {
      return absl::FailedPreconditionError(absl::StrCat("--replace-pool: the node ", Quoted(model),
                                                        " has not published its features yet"));
    }
    return [&pool, &node](const Node& own, Undiscovered) { return LikeNode(own, node, pool); };
  }
  absl::StatusOr<std::vector<doc::Value>> objects = ReadObjects(model);
  if (absl::IsNotFound(objects.status()))
    return absl::NotFoundError(
        absl::StrCat("--replace-pool: ", Quoted(model), " is neither a node nor a file"));
  NODEFIT_RETURN_IF_ERROR(objects.status());
  NODEFIT_ASSIGN_OR_RETURN(host::Inventory inventory,
                           host::ParseInventory(*std::move(objects), model));
  return [&pool, inventory = std::move(inventory)](const Node& own, Undiscovered undiscovered) {
    return LikeInventory(own, inventory, undiscovered, pool);
  };
}

// By pool. One that is removed has no function.
using Changes = std::map<std::string, Remake, std::less<>>;

cluster::View Apply(const Changes& changes, const cluster::View& view, Undiscovered undiscovered) {
  matcher::IndexBuilder builder;
  matcher::ForEachSlot(view.index->Occupied(), [&](matcher::Slot slot) {
    const Node& node = view.index->node(slot);
    const auto found = changes.find(cluster::PoolOf(node));
    if (found == changes.end()) {
      builder.Put(node);
    } else if (found->second != nullptr) {
      builder.Put(found->second(node, undiscovered));
    }
  });
  cluster::View changed = view;
  changed.index = builder.Publish();
  return changed;
}

}  // namespace

absl::StatusOr<ChangedFleet> ChangeFleet(const cluster::View& view, const FleetChange& change) {
  const matcher::FeaturePool pool;
  Changes changes;
  const auto add = [&](const std::string& name, Remake remake) -> absl::Status {
    NODEFIT_RETURN_IF_ERROR(CheckPools({name}, view));
    if (changes.emplace(name, std::move(remake)).second) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat("the pool ", Quoted(name), " is changed twice"));
  };
  for (const std::string& name : change.removed_pools) NODEFIT_RETURN_IF_ERROR(add(name, nullptr));
  for (const std::string& word : change.replaced_pools) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(word, absl::MaxSplits('=', 1));
    if (parts.second.empty())
      return absl::InvalidArgumentError("--replace-pool takes POOL=NODE or POOL=FILE, found " +
                                        Quoted(word));
    NODEFIT_ASSIGN_OR_RETURN(Remake remake, ReadModel(parts.second, view, pool));
    NODEFIT_RETURN_IF_ERROR(add(parts.first, std::move(remake)));
  }
  return ChangedFleet{Apply(changes, view, Undiscovered::kStayAsTheyAre),
                      Apply(changes, view, Undiscovered::kAreLost)};
}

}  // namespace nodefit::reports
