#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "matcher/doc/value.h"
#include "matcher/profile/command.h"

namespace nodefit::matcher {

// With a DeviceClass's name after it, this names a resource that stands for a claim of that class.
inline constexpr absl::string_view kDeviceClassResourcePrefix =
    "deviceclass.resource.kubernetes.io/";

// Whether NVIDIA's driver for Dynamic Resource Allocation gives out GPUs under that DeviceClass.
bool IsGpuDeviceClass(absl::string_view name);

// Devices that a container claims. Only the object in the Pod's namespace says what they are.
struct DeviceClaim {
  bool operator==(const DeviceClaim& other) const = default;

  bool is_template = false;  // Whether `object` names a ResourceClaimTemplate or a ResourceClaim.
  std::string object;
  std::string request;  // Empty for all of the object's requests.
};

// What a Pod says of one of its containers, as far as inference depends on it.
struct ContainerFacts {
  bool operator==(const ContainerFacts& other) const = default;

  std::string image;
  // The first words of `command` and of `args`.
  std::string command;
  std::string argument;
  profile::Command run;

  // Whether it requests an NVIDIA GPU. PodFacts::From() cannot tell that of `claims`.
  bool requests_gpu = false;
  std::vector<DeviceClaim> claims;

  // The rest is read only for a container with either of those.
  // Those for which IsCudaVariable() holds. One whose value the Pod does not show has none.
  std::map<std::string, std::optional<std::string>> cuda_variables;
  // Whether it may get others of them, from `envFrom`.
  bool has_hidden_variables = false;
};

// What a Pod's spec says, as far as inference depends on it.
struct PodFacts {
  // Nothing is inferred from how later containers run their images.
  static constexpr size_t kMaxContainers = 256;
  // Of one Pod, and of one container. Later ones are taken not to be for GPUs.
  static constexpr size_t kMaxClaims = 32;

  static PodFacts From(const doc::Value& spec);

  bool operator==(const PodFacts& other) const = default;

  std::vector<ContainerFacts> containers;  // Init containers too.
  bool has_runtime_class = false;
  bool is_host_process = false;  // It runs on Windows itself, and not in a container.
  bool needs_user_namespace = false;
  bool needs_recursive_read_only = false;
};

}  // namespace nodefit::matcher
