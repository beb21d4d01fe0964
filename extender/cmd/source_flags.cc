#include "extender/cmd/source_flags.h"

#include "extender/base/log.h"
#include "extender/rollout/monitor.h"
#include "matcher/doc/status_macros.h"

namespace nodefit::cmd {

absl::StatusOr<std::unique_ptr<service::Core>> ReadSourceOnce(const service::CoreOptions& options) {
  NODEFIT_ASSIGN_OR_RETURN(std::unique_ptr<service::Core> core,
                           service::Core::Open(options, service::Core::Cluster::kReadOnce));
  if (core->api() == nullptr) return core;
  if (const auto state = rollout::LoadIsolation(*core->api(), core->source()); !state.ok()) {
    Log(LogLevel::kWarning, "isolated pools are not taken into account",
        {{"error", state.status().message()}});
  }
  return core;
}

}  // namespace nodefit::cmd
