#pragma once

#include <vector>

#include "absl/strings/string_view.h"
#include "matcher/features/feature.h"
#include "matcher/features/feature_pool.h"

namespace nodefit::matcher {

// Features with distinct names. Sets made from one pool are equal when their contents are.
// Thread-safe: immutable.
class FeatureSet {
 public:
  FeatureSet() = default;

  // Joins parts of one name in the order given: flags unite, later attributes overwrite,
  // instances append.
  static FeatureSet Merge(std::vector<FeaturePtr> parts, const FeaturePool& pool);

  // As Merge(), for all that is known of one node. Adds, where they are missing, the numbers of
  // kernel.version that follow from `full`, and the x86-64 levels that follow from the CPU's flags.
  static FeatureSet ForNode(std::vector<FeaturePtr> parts, const FeaturePool& pool);

  // Null if absent.
  const Feature* Find(absl::string_view name) const;
  // The value of an attribute of the feature called `name`, or empty.
  absl::string_view Attribute(absl::string_view name, absl::string_view attribute) const;

  // In order of name.
  const std::vector<FeaturePtr>& features() const { return features_; }

  bool operator==(const FeatureSet& other) const = default;

 private:
  std::vector<FeaturePtr> features_;
};

}  // namespace nodefit::matcher
