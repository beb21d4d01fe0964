#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "extender/cluster/cluster_files.h"
#include "extender/cluster/feeds.h"
#include "extender/cluster/view.h"
#include "extender/io/kube/api_client.h"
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
  using Reading = Feeds::Reading;
  // Feeds::ListOnce() has the use of `own_namespace`.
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
  void CreateFeeds(kube::ApiClient& api, Reading reading);
  void Enqueue(ViewChange change);
  void StartWriter();
  void Write();
  void PublishIndex();

  metrics::Registry& registry_;
  matcher::FeaturePool pool_;
  Published<View> views_;
  metrics::Gauge& last_change_;
  metrics::Counter& malformed_;
  RequirementTable requirements_;

  Mutex queue_mutex_;
  std::vector<ViewChange> queue_ ABSL_GUARDED_BY(queue_mutex_);

  // Only the writer touches these.
  ViewDraft draft_;
  absl::Time next_heartbeat_check_ = absl::InfinitePast();

  std::unique_ptr<Feeds> feeds_;  // Null if the objects come from files.
  Loop writer_;
};

}  // namespace nodefit::cluster
