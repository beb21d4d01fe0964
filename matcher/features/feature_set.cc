#include "matcher/features/feature_set.h"

#include <algorithm>

#include "matcher/features/names.h"
#include "matcher/features/version.h"
#include "matcher/features/x86_levels.h"

namespace nodefit::matcher {
namespace {

// On Azure Linux, NFD publishes kernel.version with `full` alone.
FeaturePtr CompleteKernelVersion(const FeaturePtr& feature, const FeaturePool& pool) {
  const Feature::Elements attributes = feature->attributes();
  if (attributes.IndexOf("major")) return feature;
  const std::optional<Version> full = Version::Parse(attributes.Get("full"));
  if (!full) return feature;
  constexpr std::array<const char*, 3> kNames = {"major", "minor", "revision"};
  ElementList numbers;
  for (int i = 0; i < full->given; ++i) {
    numbers.emplace_back(kNames[i], std::to_string(full->numbers[i]));
  }
  FeatureDraft draft{.attributes = std::move(numbers)};
  feature->MergeInto(draft);
  return pool.Intern(std::move(draft));
}

// NFD publishes the levels only from version 0.19, and /proc/cpuinfo never shows them.
FeaturePtr CompleteX86Levels(const FeaturePtr& feature, const FeaturePool& pool) {
  if (feature->flags().IndexOf(X86LevelName(1))) return feature;
  const int highest = X86LevelOf(feature->flags());
  if (highest == 0) return feature;
  FeatureDraft draft;
  feature->MergeInto(draft);
  ElementList& flags = *draft.flags;
  for (int level = 1; level <= highest; ++level) {
    // This runs for every node, and a list that stays in order need not be sorted again.
    ElementList::value_type flag(X86LevelName(level), "");
    const auto position = std::lower_bound(flags.begin(), flags.end(), flag);
    flags.insert(position, std::move(flag));
  }
  return pool.Intern(std::move(draft));
}

}  // namespace

FeatureSet FeatureSet::Merge(std::vector<FeaturePtr> parts, const FeaturePool& pool) {
  std::stable_sort(parts.begin(), parts.end(),
                   [](const FeaturePtr& a, const FeaturePtr& b) { return a->name() < b->name(); });
  FeatureSet set;
  set.features_.reserve(parts.size());
  for (size_t first = 0, end = 0; first < parts.size(); first = end) {
    while (end < parts.size() && parts[end]->name() == parts[first]->name()) ++end;
    if (end == first + 1) {
      set.features_.push_back(std::move(parts[first]));
      continue;
    }
    FeatureDraft draft;
    for (size_t i = first; i < end; ++i) parts[i]->MergeInto(draft);
    set.features_.push_back(pool.Intern(std::move(draft)));
  }
  return set;
}

FeatureSet FeatureSet::ForNode(std::vector<FeaturePtr> parts, const FeaturePool& pool) {
  FeatureSet set = Merge(std::move(parts), pool);
  for (FeaturePtr& feature : set.features_) {
    if (feature->name() == kKernelVersion) feature = CompleteKernelVersion(feature, pool);
    if (feature->name() == kCpuFlags) feature = CompleteX86Levels(feature, pool);
  }
  return set;
}

const Feature* FeatureSet::Find(absl::string_view name) const {
  const auto found = std::partition_point(features_.begin(), features_.end(),
                                          [name](const FeaturePtr& f) { return f->name() < name; });
  return found != features_.end() && (*found)->name() == name ? found->get() : nullptr;
}

absl::string_view FeatureSet::Attribute(absl::string_view name, absl::string_view attribute) const {
  const Feature* feature = Find(name);
  return feature != nullptr ? feature->attributes().Get(attribute) : absl::string_view();
}

}  // namespace nodefit::matcher
