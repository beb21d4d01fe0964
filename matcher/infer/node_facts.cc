#include "matcher/infer/node_facts.h"

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "matcher/features/names.h"
#include "matcher/features/version.h"

namespace nodefit::matcher {
namespace {

// The version in the labels PREFIX.major, .minor and .rev; empty unless the first two are there.
std::string VersionInParts(const Feature::Elements& labels, absl::string_view prefix) {
  const auto part = [&](const char* name) { return labels.Get(absl::StrCat(prefix, name)); };
  const absl::string_view major = part(".major");
  const absl::string_view minor = part(".minor");
  const absl::string_view revision = part(".rev");
  if (major.empty() || minor.empty()) return "";
  return absl::StrCat(major, ".", minor, revision.empty() ? "" : ".", revision);
}

// Version 0.15 of GPU Feature Discovery brought the label that holds a whole version.
std::string VersionInLabels(const Feature::Elements& labels, absl::string_view prefix) {
  const absl::string_view whole = labels.Get(absl::StrCat(prefix, "-version.full"));
  return IsDottedVersion(whole) ? std::string(whole) : VersionInParts(labels, prefix);
}

// Handlers came to the runtime's interface with Kubernetes 1.30, and to containerd with 2.0. An
// earlier kubelet does not ask for them, and so does not insist on them.
bool KubeletFindsNoHandler(const doc::Value& node_info) {
  constexpr Version kFirstKubelet = {.numbers = {1, 30, 0}};
  const std::optional<Version> kubelet = Version::Parse(node_info["kubeletVersion"].text());
  if (!kubelet || *kubelet < kFirstKubelet) return false;
  const auto is_before = [&](absl::string_view scheme, const Version& first) {
    absl::string_view text = node_info["containerRuntimeVersion"].text();
    if (!absl::ConsumePrefix(&text, scheme)) return false;
    // A build from source may call itself 0.0.0, or give a commit.
    const std::optional<Version> version = Version::Parse(text);
    return version && version->given >= 2 && version->numbers[0] != 0 && *version < first;
  };
  return is_before("containerd://", {.numbers = {2, 0, 0}}) || is_before("cri-o://", kFirstKubelet);
}

}  // namespace

std::optional<FeatureDraft> GpuFeatureOf(const Feature::Elements& labels) {
  ElementList facts = {{"arch", VersionInParts(labels, "nvidia.com/gpu.compute")},
                       {"cuda", VersionInLabels(labels, "nvidia.com/cuda.runtime")},
                       {"driver", VersionInLabels(labels, "nvidia.com/cuda.driver")}};
  // No label's value is longer than 63 bytes, but a file could hold anything.
  constexpr size_t kLongestVersion = 63;
  std::erase_if(facts, [](const ElementList::value_type& fact) {
    return !IsDottedVersion(fact.second) || fact.second.size() > kLongestVersion;
  });
  if (facts.empty()) return std::nullopt;
  return FeatureDraft{.name = std::string(kGpuFeature), .attributes = std::move(facts)};
}

GpuFacts GpuFactsOf(const Feature* feature) {
  if (feature == nullptr) return {};
  const Feature::Elements facts = feature->attributes();
  return {facts.Get("cuda"), facts.Get("driver"), facts.Get("arch")};
}

std::optional<FeatureDraft> RuntimeHandlersOf(const doc::Value& status) {
  const doc::Value& handlers = status["runtimeHandlers"];
  FeatureDraft draft{.name = std::string(kRuntimeHandlers)};
  if (handlers.items().empty()) {
    if (!KubeletFindsNoHandler(status["nodeInfo"])) return std::nullopt;
    draft.instances.push_back(
        {{"name", ""}, {kRecursiveReadOnlyMounts, "false"}, {kUserNamespaces, "false"}});
  }
  for (const doc::Value& handler : handlers.items()) {
    ElementList& instance = draft.instances.emplace_back();
    instance.emplace_back("name", handler["name"].text());
    for (const char* ability : {kRecursiveReadOnlyMounts, kUserNamespaces}) {
      if (const std::optional<bool> has = handler["features"][ability].AsBool()) {
        instance.emplace_back(ability, *has ? "true" : "false");
      }
    }
  }
  return draft;
}

}  // namespace nodefit::matcher
