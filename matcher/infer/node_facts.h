#pragma once

// The features of a node that inferred needs are checked against, made from its Node object.

#include <optional>

#include "absl/strings/string_view.h"
#include "matcher/doc/value.h"
#include "matcher/features/feature.h"
#include "matcher/infer/cuda_rule.h"

namespace nodefit::matcher {

// An internal feature with the attributes of GpuFacts. Each node's labels differ from the next's,
// but a fleet has few of these, so a need is evaluated only a few times.
inline constexpr absl::string_view kGpuFeature = "Gpu";

// Attributes of the instances of kRuntimeHandlers, which are "true", "false" or absent.
inline constexpr const char* kUserNamespaces = "userNamespaces";
inline constexpr const char* kRecursiveReadOnlyMounts = "recursiveReadOnlyMounts";

// kGpuFeature, from the labels of NVIDIA's GPU Feature Discovery. Nothing if there are none.
std::optional<FeatureDraft> GpuFeatureOf(const Feature::Elements& labels);
// `feature` is a node's kGpuFeature, or null. The result points into it.
GpuFacts GpuFactsOf(const Feature* feature);

// kRuntimeHandlers, from a Node's `status`. A runtime that is too old to report any handler gets a
// default one without abilities, since its kubelet refuses what it does not report. Otherwise,
// nothing if there are none.
std::optional<FeatureDraft> RuntimeHandlersOf(const doc::Value& status);

}  // namespace nodefit::matcher
