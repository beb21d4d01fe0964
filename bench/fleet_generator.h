#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace nodefit::bench {

// Makes Nodes and NodeFeatures of the size and shape that NFD publishes on cloud machines: about
// 65 KB each, from 4 kernels and 40 kinds of hardware, with a name and veth devices of their own.
// Nodes with an even number meet spec.yaml. The same options give the same bytes. Thread-safe.
class FleetGenerator {
 public:
  struct Options {
    uint64_t seed = 1;
    bool unique_pci = false;      // The worst case: no two nodes list the same devices.
    bool managed_fields = false;  // As an API server stores them, which doubles the size.
    bool large_nodes = false;     // 13 KB instead of 4, with NFD's labels and more images.
  };

  explicit FleetGenerator(Options options);

  // 45 characters.
  std::string Name(size_t node) const;
  void AppendNode(size_t node, uint64_t version, std::string& out) const;
  // Each `revision` has other loaded modules and veth devices.
  void AppendNodeFeature(size_t node, uint64_t version, uint64_t revision, std::string& out) const;

 private:
  struct Kernel {
    std::string release;
    std::string config;
    std::string enabled_modules;
    std::string managed_fields;
  };
  struct Hardware {
    std::string cpu_flags;
    std::string loaded_modules;
    std::string attributes;
    std::string pci_devices;
    std::string nfd_labels;
  };

  Options options_;
  std::vector<Kernel> kernels_;
  std::vector<Hardware> hardware_;
};

// The body of a filter or prioritize call is these two in a row. Each of `nodes` is JSON: a quoted
// name, or a Node.
std::string RequestStart(const std::string& pod);
std::string RequestEnd(const std::vector<std::string>& nodes);

}  // namespace nodefit::bench
