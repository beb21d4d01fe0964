#include "extender/cli/host/discovery.h"

#include <array>

#include "extender/cli/host/probe.h"
#include "matcher/base/status_macros.h"

namespace nodefit::host {
namespace {

struct Probe {
  const char* feature;
  ProbeResult (*run)(const Root&);
};

constexpr auto kProbes = std::to_array<Probe>({
    {"cpu.cpuid", ProbeCpuFlags},
    {"cpu.model", ProbeCpuModel},
    {"kernel.config", ProbeKernelConfig},
    {"kernel.enabledmodule", ProbeEnabledModules},
    {"kernel.loadedmodule", ProbeLoadedModules},
    {"kernel.version", ProbeKernelVersion},
    {"memory.hugepages", ProbeHugePages},
    {"memory.numa", ProbeNuma},
    {"network.device", ProbeNetworkDevices},
    {"network.virtual", ProbeVirtualNetwork},
    {"pci.device", ProbePci},
    {"storage.block", ProbeBlockDevices},
    {"system.dmiid", ProbeDmi},
    {"system.osrelease", ProbeOsRelease},
    {"usb.device", ProbeUsb},
});

}  // namespace

absl::StatusOr<Inventory> Discover(const std::string& root) {
  const Root files(root);
  NODEFIT_RETURN_IF_ERROR(files.List("/").status());
  Inventory inventory{.complete = false};
  const matcher::FeaturePool pool;
  std::vector<matcher::FeaturePtr> parts;
  for (const Probe& probe : kProbes) {
    ProbeResult result = probe.run(files);
    if (!result.ok()) {
      inventory.undiscovered[probe.feature] = std::string(result.status().message());
      continue;
    }
    if (!result->unseen.empty()) inventory.unseen[probe.feature] = std::move(result->unseen);
    result->draft.name = probe.feature;
    parts.push_back(pool.Intern(std::move(result->draft)));
  }
  inventory.features = matcher::FeatureSet::ForNode(std::move(parts), pool);
  return inventory;
}

}  // namespace nodefit::host
