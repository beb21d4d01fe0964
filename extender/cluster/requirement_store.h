#pragma once

#include <atomic>
#include <functional>
#include <set>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "extender/cluster/requirement_table.h"
#include "extender/kube/reflector.h"
#include "extender/metrics/registry.h"

namespace nodefit::cluster {

// Passes a Reflector's objects of one of the two requirement kinds to a RequirementTable. The CRDs
// and the right to read them are optional, so it does without where either is missing.
// Thread-compatible, except for the two queries.
class RequirementStore : public kube::Store {
 public:
  // The stores of both kinds share one, which lets them report a missing CRD or right once.
  struct Shared {
    RequirementTable& table;
    std::function<void()> on_change;
    std::atomic<int> stores_doing_without = 0;
  };

  RequirementStore(bool cluster_wide, Shared& shared, metrics::Registry& registry);

  const char* resource() const {
    return cluster_wide_ ? kClusterRequirementsResource : kRequirementsResource;
  }
  // Whether the objects have been listed, or the API server has said that they cannot be.
  bool answered() const { return answered_; }
  // Whether a list or watch has ever failed.
  bool has_failed() const { return has_failed_; }

  void BeginList() override { listed_.clear(); }
  void AddListed(absl::string_view json) override;
  void CommitList() override;
  void Apply(absl::string_view json, bool deleted) override;
  bool DoesWithout(const absl::Status& failure) override;
  bool WantsList() override { return shared_.table.WantsList(cluster_wide_); }

 private:
  const bool cluster_wide_;
  Shared& shared_;
  metrics::Gauge& readable_;
  std::set<matcher::RequirementName> listed_;  // In the list that is under way.
  bool has_list_ = false;
  bool doing_without_ = false;
  absl::Time missing_since_ = absl::InfiniteFuture();
  std::atomic<bool> answered_ = false;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace nodefit::cluster
