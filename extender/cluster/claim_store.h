#pragma once

#include <utility>

#include "absl/strings/string_view.h"
#include "extender/cluster/gpu_claims.h"
#include "extender/cluster/optional_store.h"
#include "extender/io/metrics/limits.h"

namespace nodefit::cluster {

// Keeps ResourceClaims, or ResourceClaimTemplates, as GpuClaims.
class ClaimStore : public OptionalStore<GpuClaims> {
 public:
  ClaimStore(bool of_templates, StoreHooks hooks, metrics::Registry& registry)
      : OptionalStore(std::move(hooks)),
        of_templates_(of_templates),
        left_out_(metrics::LimitsReached(registry, "gpu_claims")) {}

  const char* resource() const {
    return of_templates_ ? "resourceclaimtemplates" : "resourceclaims";
  }

 private:
  bool Change(GpuClaims& claims, absl::string_view json, bool deleted) override;

  const bool of_templates_;
  metrics::Counter& left_out_;
  bool has_logged_limit_ = false;
};

}  // namespace nodefit::cluster
