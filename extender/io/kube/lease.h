#pragma once

#include <atomic>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "extender/io/kube/api_client.h"
#include "extender/io/system/clock.h"

namespace nodefit::kube {

inline constexpr const char* kLeasesApiPath = "/apis/coordination.k8s.io/v1";

// An empty `ns` stands for all namespaces, here and below.
std::string LeasesPath(absl::string_view ns);

// A holder renews at least this often, whatever its Lease's duration.
inline constexpr absl::Duration kLongestRenewal = absl::Seconds(8);

// The duration in a Lease's `spec`, as far as it can be believed. Anybody may have written it.
absl::Duration BelievedDurationOf(const doc::Value& spec);

// Who holds the Lease of that name, by this machine's clock; empty if nobody does.
absl::StatusOr<std::string> ReadLeaseHolder(ApiClient& api, absl::string_view ns,
                                            absl::string_view name);

// A coordination.k8s.io Lease, which one process holds at a time. Machines' clocks differ, so
// another's hold has run out only once this process has seen it unchanged for its whole duration.
// Thread-compatible.
class Lease {
 public:
  Lease(ApiClient& api, const std::string& ns, std::string name, absl::Duration duration,
        const Clock& clock);

  // Takes or renews it. False if another process holds it.
  absl::StatusOr<bool> TryHold(const std::atomic<bool>& cancelled);
  // Lets another process take it at once, if this one holds it.
  void Release();
  // When it was last held before this process took it, by the wall clock. InfiniteFuture() if
  // never.
  absl::Time vacant_since() const { return vacant_since_; }

 private:
  ApiClient& api_;
  const Clock& clock_;
  const std::string collection_;
  const std::string name_;
  const std::string identity_;
  const absl::Duration duration_;
  bool may_hold_ = false;  // A write was sent, and may have been stored even if it got no answer.
  std::string seen_version_;
  absl::Time seen_since_;
  absl::Time vacant_since_ = absl::InfiniteFuture();
};

}  // namespace nodefit::kube
