#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "extender/io/kube/api_client.h"
#include "extender/io/metrics/registry.h"
#include "extender/io/system/failure_monitor.h"
#include "extender/io/system/pacing.h"

namespace nodefit::kube {

// Receives one collection's objects as JSON, on the Reflector's thread.
class Store {
 public:
  virtual ~Store() = default;

  // A list counts only once it is committed, and then replaces everything. One that fails is
  // followed by another BeginList().
  virtual void BeginList() = 0;
  virtual void AddListed(absl::string_view json) = 0;
  virtual void CommitList() = 0;
  virtual void Apply(absl::string_view json, bool deleted) = 0;
  // The server has no such resource at present.
  virtual void Missing() {}
  // Hears of every list or watch that fails. True means that the resource is optional and absent:
  // the Reflector then counts no error, and asks again after a while.
  virtual bool DoesWithout(const absl::Status& /*failure*/) { return false; }
  // Asked before each watch. True has the Reflector list again first.
  virtual bool WantsList() { return false; }
};

// Keeps a Store equal to a collection: lists in pages, watches, resumes, and relists when its
// version has expired. Thread-compatible, except for healthy_since().
class Reflector {
 public:
  using Send = std::function<absl::StatusOr<net::Response>(const Call&)>;

  struct Options {
    std::string resource;  // For logs and metrics.
    std::string path;
    // The same collection in other versions of its API. A list that is not found tries each.
    std::vector<std::string> other_paths;
    // The server ends each watch within this time. One that outlasts it is half-open, and is cut.
    absl::Duration watch_timeout = absl::Seconds(60);
    const std::atomic<bool>* cancelled = nullptr;
    std::function<absl::Time()> clock = SteadyNow;
    // The resource has no gauges for as long as the Store has always done without it.
    bool optional = false;
    // How long it waits at most to ask again for a resource that the Store does without.
    absl::Duration absent_interval = absl::Seconds(3);
  };

  Reflector(Options options, Send send, Store& store, metrics::Registry& registry);

  // Makes one whole list or one watch, and returns how long to wait before the next step.
  absl::Duration Step();

  // Fails unless the list was committed. NotFound means that the resource is not served.
  absl::Status List();

  // Since when, by the clock, nothing has gone wrong; InfiniteFuture while something is wrong.
  absl::Time healthy_since() const;

 private:
  absl::Status ListPages();
  absl::Status Watch();
  absl::Status CheckVersionIsNotAhead();
  absl::Status OnEvent(absl::string_view line);
  absl::Status Request(Call call);
  void AddGauges();
  void NoteContact();
  absl::Duration Failed(const absl::Status& status);

  Options options_;
  Send send_;
  Store& store_;
  std::string path_;     // The one of the options' that was last listed.
  std::string version_;  // Empty while a list is needed.
  bool just_listed_ = false;
  size_t events_ = 0;
  int failures_ = 0;
  absl::Duration retry_after_;
  FailureMonitor logged_{FailureMonitor::Compare::kMessage};
  std::atomic<int64_t> healthy_since_micros_ = -1;
  bool has_listed_ = false;
  bool waited_for_storage_ = false;
  metrics::Registry& registry_;
  metrics::Gauge* healthy_ = nullptr;
  metrics::Gauge* last_contact_ = nullptr;
  metrics::Counter& errors_;
  metrics::Counter& lists_;
};

}  // namespace nodefit::kube
