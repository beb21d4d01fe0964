#include "matcher/catalog/known_features.h"

#include "matcher/features/names.h"

namespace nodefit::matcher {

const std::vector<KnownFeature>& KnownFeatures() {
  using enum KnownFeature::Shape;
  static const auto* const features = new std::vector<KnownFeature>{
      {"cpu.coprocessor", kAttributes},
      {"cpu.cpuid", kFlags},  // It has one attribute too: kAvx10Version.
      {"cpu.cstate", kAttributes},
      {"cpu.model", kAttributes, {"vendor_id", "family", "id", "hypervisor"}},
      {"cpu.pstate", kAttributes},
      {"cpu.rdt", kAttributes},
      {"cpu.security", kAttributes},
      {"cpu.sst", kAttributes},
      {"cpu.topology", kAttributes, {"hardware_multithreading", "socket_count"}},
      {"kernel.config", kAttributes},
      {"kernel.enabledmodule", kFlags},
      {"kernel.kvm", kAttributes, {"enabled"}},
      {"kernel.loadedmodule", kFlags},
      {"kernel.selinux", kAttributes, {"enabled"}},
      {kKernelVersion, kAttributes, {"full", "major", "minor", "revision"}},
      {"local.feature", kAttributes},
      {"local.label", kAttributes},
      {"memory.hugepages", kAttributes},
      {"memory.numa", kAttributes, {"is_numa", "node_count"}},
      {"memory.nv", kInstances, {"name", "devtype", "mode"}},
      {"memory.swap", kAttributes},
      {"network.device",
       kInstances,
       {"name", "operstate", "speed", "mtu", "sriov_numvfs", "sriov_totalvfs"}},
      {"network.virtual", kInstances, {"name", "operstate", "speed", "mtu"}},
      {"pci.device",
       kInstances,
       {"class", "vendor", "device", "subsystem_vendor", "subsystem_device", "sriov_totalvfs",
        "iommu_group/type", "iommu/intel-iommu/version"}},
      {"storage.block", kInstances, {"name", "dax", "rotational", "nr_zones", "zoned"}},
      {"system.dmiid", kAttributes},
      {"system.name", kAttributes, {"nodename"}},
      {"system.osrelease", kAttributes},
      {"usb.device", kInstances, {"class", "vendor", "device", "serial"}},
      {kRuleMatched, kAttributes},
      {kCapabilities, kFlags},
      {kDeclaredFeatures, kFlags},
      {kNodeInfo,
       kAttributes,
       {"architecture", "bootID", "containerRuntimeVersion", "kernelVersion", "kubeProxyVersion",
        "kubeletVersion", "machineID", "operatingSystem", "osImage", "systemUUID"}},
      {kNodeLabels, kAttributes},
      {kRuntimeHandlers, kInstances, {"name", "recursiveReadOnlyMounts", "userNamespaces"}},
  };
  return *features;
}

const KnownFeature* FindKnownFeature(absl::string_view name) {
  for (const KnownFeature& feature : KnownFeatures()) {
    if (feature.name == name) return &feature;
  }
  return nullptr;
}

}  // namespace nodefit::matcher
