#pragma once

// NFD lists kernel modules in two features, and spells some in two ways. This helps to explain a
// term that fails only for that. It has no part in a verdict.

#include <string>

#include "absl/strings/string_view.h"
#include "matcher/features/feature_set.h"
#include "matcher/spec/spec.h"

namespace nodefit::matcher {

inline constexpr absl::string_view kLoadedModules = "kernel.loadedmodule";
inline constexpr absl::string_view kEnabledModules = "kernel.enabledmodule";

// Equal for names, patterns and descriptions of terms that differ only in those two ways.
std::string ModuleKey(absl::string_view text);

// How `term` could be changed to find the module that a node with these features has. Empty if it
// has no such module, or the term is about something else.
// REQUIRES: the node does not meet `term`.
std::string HintOnModules(const Term& term, const FeatureSet& features);

}  // namespace nodefit::matcher
