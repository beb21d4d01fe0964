#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "extender/registry/oci/settings.h"
#include "matcher/declared/catalog.h"
#include "matcher/infer/cuda_mode.h"
#include "matcher/needs/reference.h"

namespace nodefit::matcher {
class Landscape;
struct ImageNeeds;
}  // namespace nodefit::matcher

namespace nodefit::config {

enum class Mode : uint8_t { kEnforce, kAudit };

// Modes by name. The name "*" stands for all others.
using ModeMap = std::map<std::string, Mode, std::less<>>;

struct ImageRule {
  // Whether the image's registry is asked.
  bool LooksUp() const { return !skip && (spec_file == nullptr || look_up); }

  std::string match;
  bool skip = false;
  bool require_spec = false;
  bool hold_on_failure = false;
  std::shared_ptr<const matcher::ImageNeeds> spec_file;
  bool look_up = false;  // With a spec_file, whether what the registry says applies too.
};

// Everything in a config file and the files that it names; docs/reference/configuration.md has the
// keys. Shared as const.
struct Config {
  // The first rule that matches, or an empty one.
  const ImageRule& RuleFor(const matcher::Reference& image) const;
  // The same for a name that is not a valid reference.
  const ImageRule& RuleForText(absl::string_view image) const;

  bool IsExempt(absl::string_view ns, absl::string_view priority_class = "") const;
  // Whether nodefit looks after the Pods of that scheduler: prefetches, wakes, reports drift.
  bool Serves(absl::string_view scheduler_name) const;
  bool MayReadPullSecrets(absl::string_view ns) const;
  // A rejection stands only where both of these say kEnforce. Pools do so by default where
  // namespaces are switched on by name, and no pool has a mode.
  Mode NamespaceMode(absl::string_view ns) const;
  Mode PoolMode(absl::string_view pool) const;
  bool SomePoolEnforces() const;
  bool SomeNamespaceEnforces() const;
  // Whether crashes teach lessons, and those count.
  bool Learns() const { return infer.enabled && repair.learn; }

  Mode mode = Mode::kEnforce;
  std::vector<std::string> exempt_namespaces = {"kube-system", "node-feature-discovery"};
  std::vector<std::string> exempt_priority_classes = {"system-node-critical"};
  std::vector<std::string> scheduler_names;
  bool check_platform = true;
  bool report_drift = true;
  absl::Duration watch_timeout = absl::Seconds(60);
  absl::Duration coverage_interval = absl::Minutes(30);  // Zero means never.

  struct Declared {
    bool infer = true;
    std::optional<matcher::Version> kubernetes_version;
    matcher::DeclaredCatalog catalog;
    std::vector<std::string> draining;
    absl::Duration stale_after = absl::Minutes(15);
  } declared;

  struct Infer {
    bool enabled = true;
    matcher::CudaMode cuda = matcher::CudaMode::kMajorGap;
    absl::Duration presume_for = absl::Minutes(5);
  } infer;

  struct NodeFeatures {
    std::string nfd_namespace = "node-feature-discovery";
    std::vector<std::string> namespaces;
  } node_features;

  std::vector<ImageRule> images;
  oci::Settings registries;

  struct Lookups {
    absl::Duration refresh_interval = absl::Seconds(60);
    absl::Duration patience = absl::Seconds(30);
    absl::Duration tags_trusted_for = absl::Seconds(5);
    int64_t max_per_host = 32;
    bool pull_secrets = true;
    std::vector<std::string> pull_secret_namespaces;
  } lookups;

  struct Waking {
    bool enabled = true;
    int64_t percentage_of_nodes_to_score = 0;  // The scheduler's; 0 is its default formula.
    double per_second = 50;
  } waking;

  struct Rollout {
    std::vector<std::string> pool_labels = {
        "worker.gardener.cloud/pool", "karpenter.sh/nodepool", "eks.amazonaws.com/nodegroup",
        "cloud.google.com/gke-nodepool", "kubernetes.azure.com/agentpool"};
    ModeMap pool_modes;
    ModeMap namespace_modes;
    std::string state_namespace;  // Empty means that of the kubeconfig or service account.
    std::string state_name = "nodefit-rollout";
    int64_t isolation_min_nodes = 3;
    double isolation_min_share = 0.5;
  } rollout;

  struct Steering {
    bool enabled = false;
    std::string ns;                  // Empty means that of the kubeconfig or service account.
    std::string namespace_selector;  // The webhook's, as kubectl's -l takes it.
    std::set<std::string> forecast_pools;
    std::optional<bool> cluster_autoscaler;  // Whether it runs. By default its status tells.
    int64_t max_needs = 128;
    absl::Duration feature_timeout = absl::Minutes(5);
    absl::Duration keep_unused_for = absl::Hours(24);
    absl::Duration lease_duration = absl::Seconds(15);
  } steering;

  struct Examiner {
    std::string ns;  // Of its Lease. Empty means that of the kubeconfig or service account.
    absl::Duration lease_duration = absl::Seconds(15);
    double per_minute = 60;
    int64_t cache_megabytes = 2048;
  } examiner;

  struct Repair {
    bool learn = true;
    bool evict = true;
    int64_t per_minute = 10;
  } repair;

  std::shared_ptr<const matcher::Landscape> gardener;  // Null without that key.

  // What is allowed but probably not meant, as a log line's constant message and its one field.
  struct Warning {
    const char* message;
    const char* key;
    std::string value;
  };
  std::vector<Warning> warnings;

  // The digest of each file that was read, by path.
  std::map<std::string, std::string> files;
  // Of the files' contents, whatever their paths, so that replicas can be compared.
  std::string fingerprint;
};

using ConfigPtr = std::shared_ptr<const Config>;

}  // namespace nodefit::config
