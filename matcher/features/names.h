#pragma once

#include "absl/strings/string_view.h"

namespace nodefit::matcher {

inline constexpr absl::string_view kKernelVersion = "kernel.version";
inline constexpr absl::string_view kRuleMatched = "rule.matched";

// Features that nodefit derives from the Node object.
inline constexpr absl::string_view kDeclaredFeatures = "k8s.declaredfeature";
inline constexpr absl::string_view kNodeInfo = "k8s.nodeinfo";
inline constexpr absl::string_view kNodeLabels = "k8s.label";
inline constexpr absl::string_view kRuntimeHandlers = "k8s.runtimehandler";
inline constexpr absl::string_view kCapabilities = "gardener.capability";

// Whether `name` is nodefit's own, so that no NodeFeature can supply it. A name that starts with
// a capital is internal: specs are lower-cased and cannot reach it.
inline bool IsDerivedFeature(absl::string_view name) {
  return name == kDeclaredFeatures || name == kNodeInfo || name == kNodeLabels ||
         name == kRuntimeHandlers || name == kCapabilities || name == kRuleMatched ||
         (!name.empty() && name[0] >= 'A' && name[0] <= 'Z');
}

// In these the kernel treats '-' and '_' alike.
inline bool IsModuleFeature(absl::string_view name) {
  return name == "kernel.loadedmodule" || name == "kernel.enabledmodule";
}

}  // namespace nodefit::matcher
