#include "matcher/features/feature.h"

#include <algorithm>
#include <tuple>

#include "absl/hash/hash.h"

namespace nodefit::matcher {
namespace {

void AppendElements(const Feature::Elements& elements, ElementList& list) {
  list.reserve(list.size() + elements.size());
  for (size_t i = 0; i < elements.size(); ++i)
    list.emplace_back(elements.name(i), elements.value(i));
}

}  // namespace

std::optional<size_t> Feature::Elements::IndexOf(absl::string_view wanted) const {
  size_t low = 0;
  size_t high = count_;
  while (low < high) {
    const size_t middle = (low + high) / 2;
    const int order = name(middle).compare(wanted);
    if (order == 0) return middle;
    if (order < 0) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return std::nullopt;
}

absl::string_view Feature::Elements::Get(absl::string_view wanted) const {
  const std::optional<size_t> index = IndexOf(wanted);
  return index ? value(*index) : absl::string_view();
}

Feature::Feature(FeatureDraft draft)
    : has_flags_(draft.flags.has_value()),
      has_attributes_(draft.attributes.has_value()),
      text_(std::move(draft.name)),
      bounds_{static_cast<uint32_t>(text_.size())},
      groups_{0} {
  ElementList none;
  std::vector<ElementList*> lists = {draft.flags ? &*draft.flags : &none,
                                     draft.attributes ? &*draft.attributes : &none};
  for (ElementList& elements : draft.instances) lists.push_back(&elements);
  // Sized at once: growing would leave holes between allocations that live long.
  size_t bytes = text_.size();
  size_t count = 0;
  for (const ElementList* elements : lists) {
    count += elements->size();
    for (const auto& [name, value] : *elements) bytes += name.size() + value.size();
  }
  text_.reserve(bytes);
  bounds_.reserve(1 + 2 * count);
  groups_.reserve(1 + lists.size());
  for (ElementList* elements : lists) Pack(*elements);
  const auto contents = std::tie(text_, bounds_, groups_, has_flags_, has_attributes_);
  hash_ = absl::Hash<decltype(contents)>()(contents);
}

bool Feature::operator==(const Feature& other) const {
  return hash_ == other.hash_ && has_flags_ == other.has_flags_ &&
         has_attributes_ == other.has_attributes_ && text_ == other.text_ &&
         bounds_ == other.bounds_ && groups_ == other.groups_;
}

void Feature::Pack(ElementList& elements) {
  const auto by_name = [](const auto& a, const auto& b) { return a.first < b.first; };
  if (!std::is_sorted(elements.begin(), elements.end(), by_name)) {
    std::stable_sort(elements.begin(), elements.end(), by_name);
  }
  for (size_t i = 0; i < elements.size(); ++i) {
    if (i + 1 < elements.size() && elements[i].first == elements[i + 1].first) continue;
    bounds_.push_back(text_.append(elements[i].first).size());
    bounds_.push_back(text_.append(elements[i].second).size());
  }
  groups_.push_back(bounds_.size() / 2);
}

const Feature* Feature::Unknown() {
  static const Feature* const unknown = new Feature(FeatureDraft());
  return unknown;
}

void Feature::MergeInto(FeatureDraft& draft) const {
  draft.name = std::string(name());
  if (has_flags_) AppendElements(flags(), draft.flags ? *draft.flags : draft.flags.emplace());
  if (has_attributes_) {
    AppendElements(attributes(), draft.attributes ? *draft.attributes : draft.attributes.emplace());
  }
  for (size_t i = 0; i < instance_count(); ++i) {
    AppendElements(instance(i), draft.instances.emplace_back());
  }
}

}  // namespace nodefit::matcher
