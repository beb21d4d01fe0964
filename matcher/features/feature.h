#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "matcher/base/intern_table.h"
#include "matcher/features/text_array.h"

namespace nodefit::matcher {

// Names with values, as they are gathered for a Feature. A flag's value is empty.
using ElementList = std::vector<std::pair<std::string, std::string>>;

// The contents of a Feature before it is packed. Of two elements with one name the later wins.
struct FeatureDraft {
  std::string name;
  // Absent where NFD has `elements: null`, which matches differently from `{}`.
  std::optional<ElementList> flags;
  std::optional<ElementList> attributes;
  std::vector<ElementList> instances;
};

// One named feature of a node, such as kernel.config.
// Thread-safe: immutable.
class Feature : public Internable<Feature> {
 public:
  // A view of elements in order of name. Valid while the Feature lives.
  class Elements {
   public:
    size_t size() const { return count_; }
    absl::string_view name(size_t index) const { return feature_->shape_->names[first_ + index]; }
    absl::string_view value(size_t index) const {
      const size_t flag_count = feature_->shape_->groups[1];
      if (first_ < flag_count) return {};
      return feature_->values_[first_ - flag_count + index];
    }
    std::optional<size_t> IndexOf(absl::string_view wanted) const;
    // The value of `wanted`, or empty.
    absl::string_view Get(absl::string_view wanted) const;

   private:
    friend class Feature;
    Elements(const Feature& feature, size_t first, size_t count)
        : feature_(&feature), first_(first), count_(count) {}

    const Feature* feature_;
    size_t first_;  // A position among all elements of the feature.
    size_t count_;
  };

  explicit Feature(FeatureDraft draft) : Feature(std::move(draft), nullptr) {}

  // Stands, by its address, for a feature of which nothing is known: not even that it is absent.
  static const Feature* Unknown();

  absl::string_view name() const { return shape_->name; }
  bool has_flags() const { return shape_->has_flags; }
  bool has_attributes() const { return shape_->has_attributes; }
  Elements flags() const { return Group(0); }
  Elements attributes() const { return Group(1); }
  size_t instance_count() const { return shape_->groups.size() - 3; }
  Elements instance(size_t index) const { return Group(2 + index); }
  // For each instance a number that only equal instances share, or 0. Empty if all would be 0.
  absl::Span<const uint32_t> instance_numbers() const {
    return {instance_numbers_.get(), instance_numbers_ != nullptr ? instance_count() : 0};
  }

  // Adds this feature's contents to `draft`: flags unite, attributes overwrite, instances append.
  void MergeInto(FeatureDraft& draft) const;

  // Starts to load what is this feature's own into the processor's cache.
  void Prefetch() const;

  bool operator==(const Feature& other) const;

 private:
  friend class FeaturePool;  // It shares shapes and numbers instances.

  // All but the values. Every node has labels of its own, for example, but under the same names.
  struct Shape : Internable<Shape> {
    Shape(const FeatureDraft& draft, TextArray all_names, std::vector<uint32_t> all_groups);
    bool operator==(const Shape& other) const;

    std::string name;
    bool has_flags = false;
    bool has_attributes = false;
    TextArray names;  // Of the flags, then of the attributes, then those of each instance.
    std::vector<uint32_t> groups;  // Where each of those starts in `names`, and the end.
  };

  // Without a table its shape is its own.
  Feature(FeatureDraft draft, InternTable<Shape>* shapes);

  Elements Group(size_t index) const {
    const std::vector<uint32_t>& groups = shape_->groups;
    return {*this, groups[index], groups[index + 1] - groups[index]};
  }

  InternedPtr<Shape> shape_;
  TextArray values_;  // In the order of the names, but without the flags, which have none.
  std::unique_ptr<uint32_t[]> instance_numbers_;
};

using FeaturePtr = InternedPtr<Feature>;

}  // namespace nodefit::matcher
