#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "matcher/doc/value.h"

namespace nodefit::matcher {

// What a Pod says of one of its containers, as far as inference depends on it.
struct ContainerFacts {
  bool operator==(const ContainerFacts& other) const = default;

  std::string image;
  // The first words of `command` and of `args`.
  std::string command;
  std::string argument;

  // The rest is read only for a container that requests an NVIDIA GPU.
  bool requests_gpu = false;
  // Those for which IsCudaVariable() holds. One whose value the Pod does not show has none.
  std::map<std::string, std::optional<std::string>> cuda_variables;
  // Whether it may get others of them, from `envFrom`.
  bool has_hidden_variables = false;
};

// What a Pod's spec says, as far as inference depends on it.
struct PodFacts {
  // Nothing is inferred from how later containers run their images.
  static constexpr size_t kMaxContainers = 256;

  static PodFacts From(const doc::Value& spec);

  bool operator==(const PodFacts& other) const = default;

  std::vector<ContainerFacts> containers;  // Init containers too.
  bool has_runtime_class = false;
  bool is_host_process = false;  // It runs on Windows itself, and not in a container.
  bool needs_user_namespace = false;
  bool needs_recursive_read_only = false;
};

}  // namespace nodefit::matcher
