#include "extender/cluster/fleet.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "extender/cluster/steering_marks.h"
#include "extender/cluster/view.h"
#include "matcher/features/names.h"
#include "matcher/gardener/landscape.h"

namespace nodefit::cluster {
namespace {

using matcher::ElementList;
using matcher::Feature;
using matcher::FeaturePtr;

// A kernel's release as NFD publishes it, fit to be a label value: "6.6.1+rt+" becomes "6.6.1_rt".
std::string SanitizedKernel(absl::string_view release) {
  std::string text(release);
  std::replace_if(
      text.begin(), text.end(),
      [](char byte) { return !absl::ascii_isalnum(byte) && !absl::StrContains("-_.", byte); }, '_');
  text.erase(text.find_last_not_of("-_.") + 1);
  text.erase(0, text.find_first_not_of("-_."));
  return text;
}

bool IsInNfdDomain(const FeaturePtr& feature) {
  constexpr std::array<absl::string_view, 9> kDomains = {
      "cpu.", "kernel.", "local.", "memory.", "network.", "pci.", "storage.", "system.", "usb."};
  return std::any_of(kDomains.begin(), kDomains.end(), [&](absl::string_view domain) {
    return absl::StartsWith(feature->name(), domain);
  });
}

std::string PoolFrom(const Feature::Elements& labels, const std::vector<std::string>& pool_labels) {
  for (const std::string& label : pool_labels) {
    if (const absl::string_view pool = labels.Get(label); !pool.empty()) return std::string(pool);
  }
  return std::string(kNoPool);
}

matcher::Platform PlatformOf(const NodeObject& node) {
  return matcher::PlatformOf(*node.features.Find(matcher::kPlatformFeature));
}

bool Declares(const NodeObject& node) {
  const Feature* declared = node.features.Find(matcher::kDeclaredFeatures);
  return declared != nullptr && declared->flags().size() != 0;
}

std::string MinorFrom(const Feature::Elements& info) {
  const std::optional<matcher::Version> version =
      matcher::Version::Parse(info.Get("kubeletVersion"));
  return version ? absl::StrCat(version->numbers[0], ".", version->numbers[1]) : "unknown";
}

}  // namespace

bool Fleet::StoredFeatures::Describes(const NodeObject& node) const {
  if (deleted() && node_uid != node.uid) return false;
  // An object that no Node owns has to be trusted: NFD rewrites it only when features change, so
  // it may rightly be older than a Node that the same machine registered again.
  const std::vector<std::string>& owners = object.owner_node_uids;
  return owners.empty() || node.uid.empty() ||
         std::find(owners.begin(), owners.end(), node.uid) != owners.end();
}

void Fleet::Put(NodeObject node) {
  EraseNode(node.name);
  ++nodes_of_platform_[PlatformOf(node)];
  if (Declares(node)) ++declaring_nodes_;
  for (StoredFeatures* each : FeaturesOf(node.name)) {
    if (each->node_uid.empty()) each->node_uid = node.uid;
  }
  auto stored = std::make_unique<const NodeObject>(std::move(node));
  const absl::string_view name = stored->name;
  nodes_.emplace(name, std::move(stored));
}

void Fleet::Remove(const NodeObject& node) { EraseNode(node.name); }

void Fleet::EraseNode(const std::string& name) {
  touched_.insert(name);
  const auto stored = nodes_.extract(name);
  if (stored.empty()) return;
  if (Declares(*stored.mapped())) --declaring_nodes_;
  const auto count = nodes_of_platform_.find(PlatformOf(*stored.mapped()));
  if (--count->second == 0) nodes_of_platform_.erase(count);
}

matcher::PlatformSet Fleet::Platforms() const {
  matcher::PlatformSet platforms;
  for (const auto& [platform, count] : nodes_of_platform_) platforms.Add(platform);
  return platforms;
}

void Fleet::Put(FeatureObject object) {
  // Its label may have moved it to another node.
  if (const StoredFeatures* old = FindFeatures({object.ns, object.name})) DropFeatures(*old);
  if (object.node.empty()) return;
  touched_.insert(object.node);
  const auto node = nodes_.find(object.node);
  auto stored = std::make_unique<StoredFeatures>(
      StoredFeatures{std::move(object), node != nodes_.end() ? node->second->uid : ""});
  objects_of_node_.emplace(stored->object.node, stored.get());
  const ObjectName name(stored->object.ns, stored->object.name);
  objects_.emplace(name, std::move(stored));
}

void Fleet::Remove(const FeatureObject& object) {
  if (StoredFeatures* stored = FindFeatures({object.ns, object.name})) MarkDeleted(*stored);
}

Fleet::StoredFeatures* Fleet::FindFeatures(ObjectName name) {
  const auto found = objects_.find(name);
  return found != objects_.end() ? found->second.get() : nullptr;
}

std::vector<Fleet::StoredFeatures*> Fleet::FeaturesOf(absl::string_view node) const {
  std::vector<StoredFeatures*> found;
  for (auto [each, end] = objects_of_node_.equal_range(node); each != end; ++each)
    found.push_back(each->second);
  return found;
}

void Fleet::MarkDeleted(StoredFeatures& stored) {
  if (stored.deleted()) return;
  // Without a UID, its Node could not be told from a later one. A malformed object hides its node's
  // other features, so deleting it should help at once.
  if (stored.node_uid.empty() || !stored.object.problem.ok()) return DropFeatures(stored);
  stored.drop_at = now_ + kKeepDeletedFeaturesFor;
  deletions_.push_back({stored.drop_at, stored.object.ns, stored.object.name});
  touched_.insert(stored.object.node);
}

void Fleet::DropFeatures(const StoredFeatures& stored) {
  const FeatureObject& object = stored.object;
  touched_.insert(object.node);
  objects_of_node_.erase(std::find_if(objects_of_node_.lower_bound(object.node),
                                      objects_of_node_.end(),
                                      [&](const auto& each) { return each.second == &stored; }));
  objects_.erase(objects_.find(ObjectName(object.ns, object.name)));
}

void Fleet::AdvanceTo(absl::Time now) {
  now_ = now;
  for (; !deletions_.empty() && deletions_.front().drop_at <= now; deletions_.pop_front()) {
    // The object may have come back since, and even been deleted again.
    const StoredFeatures* stored = FindFeatures({deletions_.front().ns, deletions_.front().name});
    if (stored != nullptr && stored->drop_at <= now) DropFeatures(*stored);
  }
}

void Fleet::ReplaceAll(std::vector<NodeObject> nodes) {
  TouchAll();
  nodes_.clear();
  declaring_nodes_ = 0;
  nodes_of_platform_.clear();
  for (NodeObject& node : nodes) Put(std::move(node));
}

void Fleet::ReplaceAll(std::vector<FeatureObject> objects) {
  absl::flat_hash_set<StoredFeatures*> vanished;
  for (const auto& [name, stored] : objects_) vanished.insert(stored.get());
  for (FeatureObject& object : objects) {
    vanished.erase(FindFeatures({object.ns, object.name}));
    Put(std::move(object));
  }
  for (StoredFeatures* stored : vanished) MarkDeleted(*stored);
}

void Fleet::SetConfig(config::ConfigPtr config) {
  config_ = std::move(config);
  TouchAll();
}

void Fleet::SetIsolatedPools(std::set<std::string> pools) {
  if (pools == isolated_pools_) return;
  isolated_pools_ = std::move(pools);
  TouchAll();
}

void Fleet::SetStaleBefore(absl::Time cutoff) {
  for (const auto& [name, node] : nodes_) {
    if ((node->heartbeat < cutoff) != (node->heartbeat < stale_before_)) touched_.emplace(name);
  }
  stale_before_ = cutoff;
}

void Fleet::TouchAll() {
  for (const auto& [name, node] : nodes_) touched_.emplace(name);
}

std::shared_ptr<const matcher::Snapshot> Fleet::Publish() {
  // In order of name, as the scheduler's lists mostly are, so that it reads the index in order.
  std::vector<absl::string_view> names(touched_.begin(), touched_.end());
  std::sort(names.begin(), names.end());
  for (const absl::string_view name : names) {
    if (!nodes_.contains(name)) index_.Remove(name);
  }
  for (const absl::string_view name : names) {
    if (const auto node = nodes_.find(name); node != nodes_.end())
      index_.Put(Compose(*node->second));
  }
  touched_.clear();
  return index_.Publish();
}

bool Fleet::AddPublished(const NodeObject& node, std::vector<FeaturePtr>& parts) const {
  const config::Config::NodeFeatures& settings = config_->node_features;
  std::vector<const FeatureObject*> objects;
  for (const StoredFeatures* stored : FeaturesOf(node.name)) {
    if (!stored->Describes(node)) continue;
    const FeatureObject& object = stored->object;
    if (!settings.namespaces.empty() &&
        std::count(settings.namespaces.begin(), settings.namespaces.end(), object.ns) == 0) {
      continue;
    }
    // Leaving only a malformed object out would make its features look absent, and a rule with
    // DoesNotExist would then match wrongly.
    if (!object.problem.ok()) return false;
    objects.push_back(&object);
  }
  const auto rank = [&](const FeatureObject* object) {
    return std::tuple(object->ns != settings.nfd_namespace, std::tie(object->name, object->ns));
  };
  std::sort(objects.begin(), objects.end(),
            [&](const FeatureObject* a, const FeatureObject* b) { return rank(a) < rank(b); });

  // A node that was rebooted into another kernel keeps its old NodeFeature for a while.
  absl::string_view seen;
  for (const FeatureObject* object : objects) {
    const absl::string_view full = object->features.Attribute(matcher::kKernelVersion, "full");
    if (!full.empty()) seen = full;
  }
  const absl::string_view running = node.features.Attribute(matcher::kNodeInfo, "kernelVersion");
  if (!seen.empty() && !running.empty() && SanitizedKernel(seen) != SanitizedKernel(running)) {
    parts.push_back(pool_.Intern(
        {.name = std::string(kKernelMismatchFeature),
         .attributes = {{{"published", std::string(seen)}, {"running", std::string(running)}}}}));
    return false;
  }

  bool from_nfd = false;
  for (const FeatureObject* object : objects) {
    const std::vector<FeaturePtr>& features = object->features.features();
    parts.insert(parts.end(), features.begin(), features.end());
    from_nfd |= object->ns == settings.nfd_namespace ||
                std::any_of(features.begin(), features.end(), IsInNfdDomain);
  }
  return from_nfd;
}

matcher::Node Fleet::Compose(const NodeObject& node) const {
  std::vector<FeaturePtr> parts = node.features.features();
  const bool published = AddPublished(node, parts);

  const Feature::Elements labels = node.features.Find(matcher::kNodeLabels)->attributes();
  const Feature::Elements info = node.features.Find(matcher::kNodeInfo)->attributes();
  const std::string pool = PoolFrom(labels, config_->rollout.pool_labels);
  parts.push_back(pool_.Intern({.name = std::string(kGroupFeature),
                                .attributes = {{{"minor", MinorFrom(info)}, {"pool", pool}}}}));

  ElementList trust;
  if (isolated_pools_.contains(pool)) trust.emplace_back("isolated", "");
  if (node.ready) trust.emplace_back("ready", "");
  if (node.heartbeat < stale_before_) trust.emplace_back("stale", "");
  parts.push_back(
      pool_.Intern({.name = std::string(matcher::kTrustFeature), .flags = std::move(trust)}));

  if (node.steering_labels != nullptr) parts.push_back(node.steering_labels);
  if (config_->steering.enabled) {
    parts.push_back(pool_.Intern(
        {.name = std::string(kLifecycleFeature),
         .attributes = {
             {{"created", node.created}, {"taint", node.own_taint}, {"uid", node.uid}}}}));
  }

  if (config_->gardener != nullptr) {
    ElementList capabilities;
    for (std::string& each :
         config_->gardener->CapabilitiesOfNode(labels, info).value_or(std::vector<std::string>())) {
      capabilities.emplace_back(std::move(each), "");
    }
    // With none the feature is absent, so that DoesNotExist does not hold on an unknown node.
    if (!capabilities.empty()) {
      parts.push_back(pool_.Intern(
          {.name = std::string(matcher::kCapabilities), .flags = std::move(capabilities)}));
    }
  }
  return {node.name, matcher::FeatureSet::ForNode(std::move(parts), pool_), published};
}

}  // namespace nodefit::cluster
