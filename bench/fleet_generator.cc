#include "bench/fleet_generator.h"

#include <array>
#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace nodefit::bench {
namespace {

constexpr size_t kHardwareKinds = 40;
using Random = std::mt19937_64;
using Words = std::set<std::string>;

// A well-mixed function of its arguments.
uint64_t Mix(uint64_t a, uint64_t b) {
  uint64_t mixed = (a + 1) * 0x9E3779B97F4A7C15 + b * 0xD1B54A32D192ED03;
  mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9;
  return mixed ^ (mixed >> 27);
}

// `words`, filled up to `count` with made-up ones of about `length` letters.
Words FillUp(Words words, size_t count, size_t length, char first_letter, Random& random) {
  while (words.size() < count) {
    std::string word(length / 2 + random() % length, '_');
    for (size_t i = 0; i < word.size(); ++i) {
      if (i % 6 != 5) word[i] = static_cast<char>(first_letter + random() % 26);
    }
    words.insert(std::move(word));
  }
  return words;
}

// The members of a JSON object.
std::string Members(const Words& keys, absl::string_view value, absl::string_view prefix = "") {
  return absl::StrJoin(keys, ",", [&](std::string* out, const std::string& key) {
    absl::StrAppend(out, "\"", prefix, key, "\":", value);
  });
}

std::string PciDevice(absl::string_view device_class, absl::string_view vendor, uint64_t id) {
  return absl::StrFormat(R"({"attributes":{"class":"%s","device":"%04x","subsystem_device":"%04x",)"
                         R"("subsystem_vendor":"%s","vendor":"%s"}})",
                         device_class, id & 0xFFFF, (id >> 16) & 0xFFFF, vendor, vendor);
}

}  // namespace

FleetGenerator::FleetGenerator(Options options) : options_(options) {
  Random random(options.seed);
  const Words common = FillUp({"HUGETLBFS"}, 2500, 16, 'A', random);
  for (const char* release : {"6.8.0-1031-aws", "6.1.140-154.222.amzn2023.x86_64",
                              "5.14.0-427.35.1.el9_4.x86_64", "6.12.25-talos"}) {
    const Words config = FillUp(common, 2570, 16, 'A', random);
    kernels_.push_back({release, Members(config, "\"y\""),
                        Members(FillUp({}, 200, 10, 'a', random), "{}"),
                        Members(config, "{}", "f:")});
  }
  for (size_t kind = 0; kind < kHardwareKinds; ++kind) {
    const bool fits = kind % 2 == 0;
    Hardware& hardware = hardware_.emplace_back();
    const Words flags =
        FillUp({kind % 4 == 0 ? "AVX512F" : "AVX2"}, 48 + random() % 30, 8, 'A', random);
    hardware.cpu_flags = Members(flags, "{}");
    if (options.large_nodes) {
      hardware.nfd_labels =
          Members(flags, "\"true\"", "feature.node.kubernetes.io/cpu-cpuid.") + ",";
    }
    hardware.loaded_modules =
        Members(FillUp({fits ? "vfio_pci" : "ena"}, 41 + random() % 40, 10, 'a', random), "{}");
    hardware.attributes = absl::StrFormat(
        R"("cpu.cpuid":{"elements":{}},"cpu.cstate":{"elements":{"enabled":"true"}},)"
        R"("cpu.model":{"elements":{"family":"6","id":"%d","vendor_id":"Intel"}},)"
        R"("cpu.topology":{"elements":{"hardware_multithreading":"true","socket_count":"2"}},)"
        R"("memory.numa":{"elements":{"is_numa":"true","node_count":"2"}},)"
        R"("memory.swap":{"elements":{"enabled":"false"}},)"
        R"("system.dmiid":{"elements":{"product_name":"kind-%d","sys_vendor":"Example"}})",
        80 + kind, kind);
    for (size_t devices = 6 + random() % 41; devices > 0; --devices) {
      absl::StrAppend(&hardware.pci_devices, PciDevice("0880", "8086", random()), ",");
    }
    hardware.pci_devices += PciDevice("0200", fits ? "15b3" : "1d0f", random());
  }
}

std::string FleetGenerator::Name(size_t node) const {
  return absl::StrFormat("ip-%08x-%07d.eu-west-1.compute.example", Mix(options_.seed, node) >> 32,
                         node);
}

void FleetGenerator::AppendNode(size_t node, uint64_t version, std::string& out) const {
  const std::string name = Name(node);
  const size_t kind = node % kHardwareKinds;
  const uint64_t id = Mix(node, options_.seed);
  absl::StrAppendFormat(
      &out,
      R"({"kind":"Node","apiVersion":"v1","metadata":{"name":"%s","resourceVersion":"%d","labels":{%s)"
      R"("beta.kubernetes.io/arch":"amd64","beta.kubernetes.io/instance-type":"kind-%d",)"
      R"("beta.kubernetes.io/os":"linux","karpenter.sh/capacity-type":"on-demand",)"
      R"("karpenter.sh/nodepool":"pool-%d","kubernetes.io/arch":"amd64",)"
      R"("kubernetes.io/hostname":"%s","kubernetes.io/os":"linux",)"
      R"("node.kubernetes.io/instance-type":"kind-%d",)"
      R"("nvidia.com/cuda.runtime-version.full":"%s","topology.kubernetes.io/region":"eu-west-1",)"
      R"("topology.kubernetes.io/zone":"eu-west-1%c"}},"spec":{"providerID":"example:///%016x"},)"
      R"("status":{"allocatable":{"cpu":"64","memory":"256Gi","nvidia.com/gpu":"8","pods":"250"},)"
      R"("conditions":[)",
      name, version, hardware_[kind].nfd_labels, kind, kind % 8, name, kind,
      kind % 4 == 3 ? "11.8" : "12.4", 'a' + node % 3, id);
  for (const char* type : {"MemoryPressure", "DiskPressure", "PIDPressure", "Ready"}) {
    const bool ready = type[0] == 'R';
    absl::StrAppendFormat(
        &out,
        R"({"type":"%s","status":"%s","lastHeartbeatTime":"2026-01-01T00:00:00Z",)"
        R"("lastTransitionTime":"2026-01-01T00:00:00Z","reason":"Kubelet%s"}%s)",
        type, ready ? "True" : "False", type, ready ? "" : ",");
  }
  absl::StrAppendFormat(
      &out,
      R"(],"nodeInfo":{"machineID":"%016x%016x","systemUUID":"%036x","bootID":"%036x",)"
      R"("kernelVersion":"%s","osImage":"Example Linux 2026","containerRuntimeVersion":)"
      R"("containerd://2.1.4","kubeletVersion":"v1.34.3","kubeProxyVersion":"",)"
      R"("operatingSystem":"linux","architecture":"amd64"},"images":[)",
      id, ~id, id + 1, id + 2, kernels_[node / kHardwareKinds % kernels_.size()].release);
  for (int image = 0; image < (options_.large_nodes ? 60 : 20); ++image) {
    absl::StrAppendFormat(&out, R"(%s{"names":["bench.test/app-%d@sha256:%064x"],"sizeBytes":%d})",
                          image == 0 ? "" : ",", image, Mix(image, 0), 1'000'000 * (image + 1));
  }
  out += "]}}";
}

void FleetGenerator::AppendNodeFeature(size_t node, uint64_t version, uint64_t revision,
                                       std::string& out) const {
  const std::string name = Name(node);
  const Kernel& kernel = kernels_[node / kHardwareKinds % kernels_.size()];
  const Hardware& hardware = hardware_[node % kHardwareKinds];
  absl::StrAppend(&out,
                  R"({"apiVersion":"nfd.k8s-sigs.io/v1alpha1","kind":"NodeFeature","metadata":{)"
                  R"("labels":{"nfd.node.kubernetes.io/node-name":")",
                  name, "\"},");
  if (options_.managed_fields) {
    absl::StrAppend(&out, R"("managedFields":[{"fieldsV1":{"f:elements":{)", kernel.managed_fields,
                    R"(}},"manager":"nfd-worker"}],)");
  }
  absl::StrAppend(
      &out, R"("name":")", name, R"(","namespace":"node-feature-discovery","resourceVersion":")",
      version, R"("},"spec":{"features":{"attributes":{)", hardware.attributes,
      R"(,"kernel.config":{"elements":{)", kernel.config,
      R"(}},"kernel.selinux":{"elements":{"enabled":"false"}},)"
      R"("kernel.version":{"elements":{"full":")",
      kernel.release, R"(","major":")", kernel.release.substr(0, 1),
      R"("}},"system.name":{"elements":{"nodename":")", name,
      R"("}},"system.osrelease":{"elements":{"ID":"example","VERSION_ID":"2026"}}},)"
      R"("flags":{"cpu.cpuid":{"elements":{)",
      hardware.cpu_flags, R"(}},"kernel.enabledmodule":{"elements":{)", kernel.enabled_modules,
      R"(}},"kernel.loadedmodule":{"elements":{)", hardware.loaded_modules,
      revision == 0 ? "" : absl::StrCat(",\"zz_", revision, "\":{}"),
      R"(}}},"instances":{"network.device":{"elements":[{"attributes":{"mtu":"9001",)"
      R"("name":"ens5","operstate":"up","speed":"25000"}}]},)"
      R"("network.virtual":{"elements":[)");
  for (uint64_t veth = 0, count = 4 + Mix(node, 0) % 17; veth < count; ++veth) {
    absl::StrAppendFormat(
        &out,
        R"(%s{"attributes":{"mtu":"9001","name":"veth%011x","operstate":"up","speed":"10000"}})",
        veth == 0 ? "" : ",", Mix(Mix(node, revision), veth) >> 20);
  }
  absl::StrAppend(&out, R"(]},"pci.device":{"elements":[)",
                  options_.unique_pci ? PciDevice("0108", "144d", node) + "," : "",
                  hardware.pci_devices,
                  R"(]},"storage.block":{"elements":[{"attributes":{"dax":"0","name":"nvme0n1",)"
                  R"("rotational":"0"}}]},"usb.device":{"elements":[]}}},"labels":{}}})");
}

std::string RequestStart(const std::string& pod) { return absl::StrCat(R"({"Pod":)", pod); }

std::string RequestEnd(const std::vector<std::string>& nodes) {
  const std::string list = absl::StrJoin(nodes, ",");
  if (!nodes.empty() && nodes[0][0] == '{') {
    return absl::StrCat(R"(,"Nodes":{"metadata":{},"items":[)", list, R"(]},"NodeNames":null})");
  }
  return absl::StrCat(R"(,"Nodes":null,"NodeNames":[)", list, "]}");
}

}  // namespace nodefit::bench
