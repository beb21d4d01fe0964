#include "extender/cluster/allocatable.h"

#include <algorithm>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "matcher/declared/quantity.h"
#include "matcher/infer/pod_facts.h"

namespace nodefit::cluster {

int64_t AmountOf(absl::string_view resource, absl::string_view quantity) {
  const std::optional<matcher::Quantity> parsed = matcher::Quantity::Parse(quantity);
  return parsed ? parsed->CountOf(resource == "cpu" ? -3 : 0) : 0;
}

std::optional<matcher::FeatureDraft> AllocatableFeatureOf(const doc::Value& allocatable) {
  matcher::ElementList amounts;
  for (const doc::Value& each : allocatable.members())
    amounts.emplace_back(each.key(), absl::StrCat(AmountOf(each.key(), each.text())));
  if (amounts.empty()) return std::nullopt;
  return matcher::FeatureDraft{.name = std::string(kAllocatableFeature),
                               .attributes = std::move(amounts)};
}

bool MayHold(const matcher::Node& node, absl::string_view resource, int64_t amount) {
  const matcher::Feature* allocatable = node.features.Find(kAllocatableFeature);
  if (allocatable == nullptr) return true;
  int64_t has = 0;
  if (absl::SimpleAtoi(allocatable->attributes().Get(resource), &has)) return has >= amount;
  // Dynamic Resource Allocation provides these, and no Node lists them.
  if (absl::StartsWith(resource, matcher::kDeviceClassResourcePrefix)) return true;
  // Every kubelet reports CPU, memory and storage, so a Node without them was cut short by hand.
  return !absl::StrContains(resource, '/') && !absl::StartsWith(resource, "hugepages-");
}

}  // namespace nodefit::cluster
