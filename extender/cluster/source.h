#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "extender/cluster/claim_store.h"
#include "extender/cluster/cluster_files.h"
#include "extender/cluster/fleet.h"
#include "extender/cluster/requirement_store.h"
#include "extender/cluster/view.h"
#include "extender/io/kube/watch.h"
#include "extender/io/metrics/registry.h"
#include "extender/io/system/loop.h"
#include "extender/io/system/published.h"
#include "matcher/base/mutex.h"

namespace nodefit::cluster {

// Turns a cluster's objects and the config into Views. Changes queue up, and one writer applies
// them in batches. Call one of LoadFiles(), LoadOnce() and Follow(), once.
// Thread-safe after that.
class Source {
 public:
  Source(const config::ConfigPtr& config, metrics::Registry& registry);
  ~Source();

  // Returns the Pods that were among the objects.
  absl::StatusOr<PodStore> LoadFiles(const std::vector<std::string>& paths,
                                     const ReadProgress& progress = nullptr);
  // Nodes and NodeFeatures are always read. Only kAll adds requirements, claims and lessons.
  enum class Reading { kAll, kNodesAndProfiles, kNodesOnly };
  // A caller who may not list all ImageRequirements, or all claims, gets those of `own_namespace`,
  // if it is given.
  absl::Status LoadOnce(kube::ApiClient& api, Reading reading = Reading::kAll,
                        const std::string& own_namespace = "");
  // Lists and watches in the background. `api` must outlive this object. The last lists of
  // requirements are kept in `cache_dir`, unless that is empty.
  void Follow(kube::ApiClient& api, const std::string& cache_dir, Reading reading = Reading::kAll);

  Published<View>& views() { return views_; }
  // Every requirement object, in force or not.
  RequirementTable& requirements() { return requirements_; }

  void SetConfig(config::ConfigPtr config);
  void SetIsolatedPools(std::set<std::string> pools);
  // Without a time, the Pod is taken out of View::ungated.
  void SetUngated(std::string uid, std::optional<absl::Time> time);
  // Treats every pool as isolated until the next SetIsolatedPools(). This is the safe choice while
  // the stored list of isolated pools has not been read.
  void IsolateEveryPool();
  // Returns once the changes made so far are in the latest View.
  void Flush();

  // Since when, by SteadyNow(), the watch of Nodes has worked without a fault; InfiniteFuture if
  // it does not.
  absl::Time NodesHealthySince() const;

 private:
  template <typename Object>
  class ObjectStore;
  struct Feed;

  void CreateFeeds(kube::ApiClient& api, Reading reading);
  void WatchExaminerLease(kube::ApiClient& api);
  void WatchLessons(kube::ApiClient& api);
  void WatchAutoscalers(kube::ApiClient& api);
  // Returns whether they have been looked for, if they are to be.
  bool NoteAutoscalers();
  void ReadLessonsOnce(kube::ApiClient& api);
  // An empty `ns` stands for all namespaces.
  std::unique_ptr<Feed> ClaimFeed(kube::ApiClient& api, bool of_templates, const std::string& ns);
  absl::Status ListClaimsOnce(kube::ApiClient& api, const std::string& own_namespace);
  absl::Status FetchServerVersion(kube::ApiClient& api);
  void Enqueue(std::function<void()> change);
  void StartWriter();
  void Write();
  void PublishIndex();
  void NoteRequirementLists();
  absl::Duration Step(Feed& feed);
  // Whether the API server serves Nodes or NodeFeatures, and so has finished starting.
  bool ServerIsUp() const;
  StoreHooks Hooks();
  // Returns whether all were saved.
  bool SaveRequirementLists();
  std::vector<Feed*> Feeds() const;

  metrics::Registry& registry_;
  matcher::FeaturePool pool_;
  Published<View> views_;
  metrics::Gauge& last_change_;
  metrics::Counter& malformed_;
  RequirementTable requirements_;
  RequirementStore::Shared requirement_stores_;

  Mutex queue_mutex_;
  std::vector<std::function<void()>> queue_ ABSL_GUARDED_BY(queue_mutex_);

  // Only the writer touches these.
  Fleet fleet_;
  View next_;
  bool nodes_listed_ = false;
  bool features_listed_ = false;
  bool judges_heartbeats_ = false;
  bool isolates_every_pool_ = false;
  absl::Time next_heartbeat_check_ = absl::InfinitePast();

  FailureMonitor saving_failures_;

  // The feeds nudge these two, and so are destroyed first.
  Loop saver_;
  Loop writer_;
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
