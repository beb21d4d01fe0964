#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "extender/cluster/optional_store.h"
#include "extender/cluster/requirement_store.h"
#include "extender/cluster/view_writer.h"
#include "extender/io/kube/api_client.h"
#include "extender/io/metrics/registry.h"
#include "extender/io/system/failure_monitor.h"
#include "extender/io/system/loop.h"

namespace nodefit::cluster {

// The lists and watches of all resources that go into a View. Call ListOnce(), or else Prepare()
// and Start(). Thread-safe after that.
class Feeds {
 public:
  // Nodes and NodeFeatures are always read. Only kAll adds requirements, claims and lessons.
  enum class Reading { kAll, kNodesAndProfiles, kNodesOnly };

  // `api` must outlive this object.
  Feeds(kube::ApiClient& api, Reading reading, config::ConfigPtr config, ViewWriter writer,
        metrics::Registry& registry);
  // REQUIRES: Stop() has been called, since the feeds use each other.
  ~Feeds();

  // A caller who may not list all ImageRequirements, or all claims, gets those of `own_namespace`,
  // if it is given.
  absl::Status ListOnce(const std::string& own_namespace);
  // Adds what is only ever watched. The last lists of requirements are kept in `cache_dir`, unless
  // that is empty.
  void Prepare(const std::string& cache_dir);
  void Start();
  // The writer is not called once this has returned.
  void Stop();

  // Sets all that `view` has from other resources than Nodes and NodeFeatures, but for the
  // requirements themselves. Returns false while a first list is awaited that Pods must wait for.
  bool FillIn(View& view) const;
  // See Source::NodesHealthySince().
  absl::Time NodesHealthySince() const;

 private:
  struct Feed;

  void WatchExaminerLease();
  void WatchLessons();
  void WatchAutoscalers();
  // Returns whether they have been looked for, if they are to be.
  bool FillInAutoscalers(View& view) const;
  void ReadLessonsOnce();
  // An empty `ns` stands for all namespaces.
  std::unique_ptr<Feed> ClaimFeed(bool of_templates, const std::string& ns);
  absl::Status ListClaimsOnce(const std::string& own_namespace);
  absl::Status FetchServerVersion();
  absl::Duration Step(Feed& feed);
  // Whether the API server serves Nodes or NodeFeatures, and so has finished starting.
  bool ServerIsUp() const;
  StoreHooks Hooks();
  // Returns whether all were saved.
  bool SaveRequirementLists();
  std::vector<Feed*> All() const;

  kube::ApiClient& api_;
  const Reading reading_;
  const config::ConfigPtr config_;  // As it was at the start.
  const ViewWriter writer_;
  metrics::Registry& registry_;
  RequirementStore::Shared requirement_stores_;
  FailureMonitor saving_failures_;

  Loop saver_;  // The feeds nudge it, and so are destroyed first.
  std::unique_ptr<Feed> nodes_;
  std::unique_ptr<Feed> features_;
  std::vector<std::unique_ptr<Feed>> requirement_feeds_;  // Each has a RequirementStore.
  std::vector<std::unique_ptr<Feed>> claim_feeds_;  // None, or the claims' and the templates'.
  std::unique_ptr<Feed> profiles_;                  // These five may be null.
  std::unique_ptr<Feed> examiner_lease_;
  std::unique_ptr<Feed> lessons_;
  std::unique_ptr<Feed> node_pools_;
  std::unique_ptr<Feed> autoscaler_status_;
  Loop version_loop_;
};

}  // namespace nodefit::cluster
