#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "extender/base/loop.h"
#include "extender/base/pacing.h"
#include "extender/base/published.h"
#include "extender/images/image_store.h"
#include "extender/kube/api_client.h"
#include "extender/pods/wake_plan.h"
#include "extender/policy/decider.h"

namespace nodefit::pods {

// Has the scheduler try again with the Pods that nodefit turned away, by patching an annotation:
// a finished look-up or a changed NodeFeature is no event to the scheduler.
// Thread-safe. Its lock is never held across a decision or a call.
class Waker {
 public:
  static constexpr size_t kMaxPods = 50'000;

  Waker(kube::ApiClient& api, Published<cluster::View>& views, images::ImageStore& images,
        policy::SlowLane& slow_lane, metrics::Registry& registry);

  // Filter passed none of the `offered` nodes.
  void Rejected(const policy::Pod& pod, const policy::Decision& decision, const cluster::View& view,
                size_t offered);
  // The Pod was found waiting at start-up.
  void LeftWaiting(const policy::Pod& pod);
  void Forget(const std::string& uid);
  // See WakePlan::MayPreempt().
  bool MayPreempt(const std::string& uid, const matcher::Bitmap& candidates);

 private:
  struct Waiting {
    std::shared_ptr<const policy::Pod> pod;
    WakePlan plan;
    uint64_t rejections = 0;
    bool reviewed = false;  // Since it was last rejected.
  };

  absl::Duration Step();
  void Review(const cluster::View& view, bool everything);
  bool WakeOne(absl::Time now);
  absl::Status Patch(const policy::Pod& pod);

  kube::ApiClient& api_;
  Published<cluster::View>& views_;
  images::ImageStore& images_;
  policy::SlowLane& slow_lane_;
  std::array<metrics::Counter*, 7> wakes_;
  metrics::Counter& failures_;
  metrics::Gauge& waiting_count_;

  std::mutex mutex_;
  absl::flat_hash_map<std::string, Waiting> waiting_;

  // The loop's own.
  policy::Decider decider_;
  config::ConfigPtr config_;
  TokenBucket rate_{1, 1};
  std::array<uint64_t, 3> reviewed_state_ = {};
  absl::Time next_review_;
  absl::Time forced_review_;
  absl::StatusCode last_failure_ = absl::StatusCode::kOk;
  Loop loop_;
};

}  // namespace nodefit::pods
