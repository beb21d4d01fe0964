#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"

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

// One named feature of a node, such as kernel.config, packed into a few allocations.
// Thread-safe: immutable.
class Feature {
 public:
  // A view of elements in order of name. Valid while the Feature lives.
  class Elements {
   public:
    size_t size() const { return count_; }
    absl::string_view name(size_t index) const { return Text(2 * index); }
    absl::string_view value(size_t index) const { return Text(2 * index + 1); }
    std::optional<size_t> IndexOf(absl::string_view wanted) const;
    // The value of `wanted`, or empty.
    absl::string_view Get(absl::string_view wanted) const;

   private:
    friend class Feature;
    Elements(const char* text, const uint32_t* bounds, size_t count)
        : text_(text), bounds_(bounds), count_(count) {}
    absl::string_view Text(size_t i) const {
      return {text_ + bounds_[i], bounds_[i + 1] - bounds_[i]};
    }

    const char* text_;
    const uint32_t* bounds_;
    size_t count_;
  };

  explicit Feature(FeatureDraft draft);

  // Stands, by its address, for a feature of which nothing is known: not even that it is absent.
  static const Feature* Unknown();

  absl::string_view name() const { return {text_.data(), bounds_[0]}; }
  bool has_flags() const { return has_flags_; }
  bool has_attributes() const { return has_attributes_; }
  Elements flags() const { return Group(0); }
  Elements attributes() const { return Group(1); }
  size_t instance_count() const { return groups_.size() - 3; }
  Elements instance(size_t index) const { return Group(2 + index); }
  // For each instance a number that only equal instances share, or 0. Empty if all would be 0.
  const std::vector<uint32_t>& instance_numbers() const { return instance_numbers_; }

  // Adds this feature's contents to `draft`: flags unite, attributes overwrite, instances append.
  void MergeInto(FeatureDraft& draft) const;

  size_t hash() const { return hash_; }
  bool operator==(const Feature& other) const;

 private:
  friend class FeaturePool;  // It numbers the instances.

  Elements Group(size_t index) const {
    return {text_.data(), &bounds_[size_t{2} * groups_[index]],
            groups_[index + 1] - groups_[index]};
  }
  void Pack(ElementList& elements);

  size_t hash_ = 0;
  bool has_flags_;
  bool has_attributes_;
  std::string text_;              // The feature's name, then each element's name and value.
  std::vector<uint32_t> bounds_;  // Where each of those ends in text_.
  std::vector<uint32_t> groups_;  // The first element of flags, attributes, each instance; the end.
  std::vector<uint32_t> instance_numbers_;
};

using FeaturePtr = std::shared_ptr<const Feature>;

}  // namespace nodefit::matcher
