#pragma once

// What the probes of this folder share.

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "matcher/features/feature.h"

namespace nodefit::host {

// A machine's files. Paths are absolute as the machine sees them; errors name the real path.
class Root {
 public:
  explicit Root(const std::string& folder);

  // Without white space at either end. A name that ends in ".gz" is unpacked.
  absl::StatusOr<std::string> Read(const std::string& path) const;
  // The first of the files that can be read; else the error names them all.
  absl::StatusOr<std::string> ReadFirst(const std::vector<std::string>& paths) const;
  // The names in a folder, in order.
  absl::StatusOr<std::vector<std::string>> List(const std::string& path) const;
  bool Exists(const std::string& path) const;

 private:
  // The real path. Links are followed as the machine would, so none leads out of the root.
  std::string Locate(const std::string& path) const;

  std::string prefix_;
};

struct Probed {
  matcher::FeatureDraft draft;      // Its name is left to the caller.
  std::vector<std::string> unseen;  // See Inventory::unseen.
};
using ProbeResult = absl::StatusOr<Probed>;

// cpu.cc
ProbeResult ProbeCpuFlags(const Root& root);
ProbeResult ProbeCpuModel(const Root& root);
// kernel.cc
ProbeResult ProbeKernelVersion(const Root& root);
ProbeResult ProbeKernelConfig(const Root& root);
ProbeResult ProbeLoadedModules(const Root& root);
ProbeResult ProbeEnabledModules(const Root& root);
// devices.cc
ProbeResult ProbePci(const Root& root);
ProbeResult ProbeUsb(const Root& root);
ProbeResult ProbeNetworkDevices(const Root& root);
ProbeResult ProbeVirtualNetwork(const Root& root);
ProbeResult ProbeBlockDevices(const Root& root);
// system.cc
ProbeResult ProbeNuma(const Root& root);
ProbeResult ProbeHugePages(const Root& root);
ProbeResult ProbeOsRelease(const Root& root);
ProbeResult ProbeDmi(const Root& root);

}  // namespace nodefit::host
