#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "extender/cluster/gpu_claims.h"
#include "extender/io/kube/reflector.h"
#include "extender/io/metrics/registry.h"
#include "matcher/base/mutex.h"

namespace nodefit::cluster {

// Keeps a Reflector's ResourceClaims, or its ResourceClaimTemplates, as GpuClaims. Their API and
// the right to read it are optional. Thread-compatible, except that any thread may call Latest().
class ClaimStore : public kube::Store {
 public:
  // A 403 or 404 counts as an answer only if `server_is_up` when the list begins, since an API
  // server that is starting gives those too.
  ClaimStore(bool of_templates, std::function<void()> on_change, std::function<bool()> server_is_up,
             metrics::Registry& registry);

  const char* resource() const {
    return of_templates_ ? "resourceclaimtemplates" : "resourceclaims";
  }
  // It is the same pointer for as long as nothing changes.
  std::shared_ptr<const GpuClaims> Latest();

  void BeginList() override;
  void AddListed(absl::string_view json) override;
  void CommitList() override;
  void Apply(absl::string_view json, bool deleted) override;
  bool DoesWithout(const absl::Status& failure) override;

 private:
  std::optional<ClaimObject> Read(absl::string_view json) const;
  // Returns whether `claims` may have changed.
  bool PutInto(GpuClaims& claims, const ClaimObject& object);

  const bool of_templates_;
  const std::function<void()> on_change_;
  const std::function<bool()> server_is_up_;
  metrics::Counter& left_out_;
  GpuClaims listed_;  // In the list that is under way.
  bool has_list_ = false;
  bool server_was_up_ = false;
  bool has_logged_limit_ = false;

  Mutex mutex_;
  GpuClaims current_ ABSL_GUARDED_BY(mutex_);
  // A copy of `current_`, or null if that has changed since.
  std::shared_ptr<const GpuClaims> latest_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace nodefit::cluster
