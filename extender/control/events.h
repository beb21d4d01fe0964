#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "extender/control/work_queue.h"
#include "extender/decision/needs/pod_needs.h"
#include "extender/io/kube/api_client.h"
#include "extender/io/system/failure_monitor.h"

namespace nodefit::control {

// Posts Warning Events in the background, at a bounded rate. An Event that cannot be posted
// is tried again, and one that is given up is counted. Thread-safe.
class EventRecorder {
 public:
  static constexpr size_t kMaxUnposted = 50'000;
  static constexpr int kMaxAttempts = 12;

  struct Warning {
    std::string reason;
    // A Pod is warned once in ten minutes for one reason and subject. These also name the Event,
    // so that replicas do not repeat each other.
    std::string subject;
    std::string message;
    std::function<void()> on_new;  // Called, on another thread, unless it is such a repeat.
  };

  // What an Event is about.
  struct Object {
    std::string api_version;
    std::string kind;
    std::string ns;  // Empty if it is in none.
    std::string name;
    std::string uid;
  };

  EventRecorder(kube::ApiClient& api, WorkQueue& queue, metrics::Registry& registry);
  ~EventRecorder();

  // These take no lock.
  void Warn(const decision::Pod& pod, Warning warning);
  void WarnObject(Object object, Warning warning);
  // Warns of each failed look-up, and of each oddity of an image.
  void WarnOfImages(const decision::Pod& pod, const decision::PodNeeds& needs);

 private:
  struct Draft {
    Object object;
    Warning warning;
  };

  void Accept(const Draft& draft);
  absl::Duration Post(const kube::Call& call, int attempt);

  kube::ApiClient& api_;
  WorkQueue& queue_;
  metrics::Counter& posted_;
  metrics::Counter& retried_;
  metrics::Counter& failed_;
  metrics::Counter& dropped_;
  WorkQueue::Lane& intake_lane_;
  WorkQueue::Lane& post_lane_;
  Inbox<Draft> drafts_{kMaxUnposted};
  std::atomic<size_t> unposted_ = 0;
  FailureMonitor failures_;
  // By Event name. Only the intake task uses it.
  absl::flat_hash_map<std::string, absl::Time> quiet_until_;
};

}  // namespace nodefit::control
