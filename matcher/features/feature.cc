#include "matcher/features/feature.h"

#include <algorithm>

#include "absl/hash/hash.h"

namespace nodefit::matcher {
namespace {

void AppendElements(const Feature::Elements& elements, ElementList& list) {
  list.reserve(list.size() + elements.size());
  for (size_t i = 0; i < elements.size(); ++i)
    list.emplace_back(elements.name(i), elements.value(i));
}

// Sorts the elements by name, and of several with one name keeps the last.
void SortAndDropRepeats(ElementList& elements) {
  const auto by_name = [](const auto& a, const auto& b) { return a.first < b.first; };
  if (!std::is_sorted(elements.begin(), elements.end(), by_name)) {
    std::stable_sort(elements.begin(), elements.end(), by_name);
  }
  const auto kept = std::unique(elements.rbegin(), elements.rend(),
                                [](const auto& a, const auto& b) { return a.first == b.first; });
  elements.erase(elements.begin(), kept.base());
}

}  // namespace

std::optional<size_t> Feature::Elements::IndexOf(absl::string_view wanted) const {
  size_t low = 0;
  size_t high = count_;
  while (low < high) {
    const size_t middle = (low + high) / 2;
    const absl::string_view own = name(middle);
    // The first byte mostly decides, which spares a call of memcmp().
    const int first = own.empty() || wanted.empty()
                          ? 0
                          : static_cast<uint8_t>(own[0]) - static_cast<uint8_t>(wanted[0]);
    const int order = first != 0 ? first : own.compare(wanted);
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

Feature::Shape::Shape(const FeatureDraft& draft, TextArray all_names,
                      std::vector<uint32_t> all_groups)
    : Internable(absl::HashOf(draft.name, all_names.bytes(), all_groups)),
      name(draft.name),
      has_flags(draft.flags.has_value()),
      has_attributes(draft.attributes.has_value()),
      names(std::move(all_names)),
      groups(std::move(all_groups)) {}

bool Feature::Shape::operator==(const Shape& other) const {
  return name == other.name && has_flags == other.has_flags &&
         has_attributes == other.has_attributes && names.bytes() == other.names.bytes() &&
         groups == other.groups;
}

Feature::Feature(FeatureDraft draft, InternTable<Shape>* shapes) {
  ElementList none;
  std::vector<ElementList*> lists = {draft.flags ? &*draft.flags : &none,
                                     draft.attributes ? &*draft.attributes : &none};
  for (ElementList& elements : draft.instances) lists.push_back(&elements);
  std::vector<uint32_t> groups(lists.size() + 1);
  std::vector<absl::string_view> names;
  std::vector<absl::string_view> values;
  for (size_t group = 0; group < lists.size(); ++group) {
    SortAndDropRepeats(*lists[group]);
    for (const auto& [name, value] : *lists[group]) {
      names.emplace_back(name);
      if (group != 0) values.emplace_back(value);
    }
    groups[group + 1] = names.size();
  }
  Shape shape(draft, TextArray(names), std::move(groups));
  shape_ = shapes != nullptr ? shapes->Intern(shape, [&] { return std::move(shape); })
                             : MakeUnshared(std::move(shape));
  values_ = TextArray(values);
  set_hash(absl::HashOf(shape_->hash(), values_.bytes()));
}

bool Feature::operator==(const Feature& other) const {
  return values_.bytes() == other.values_.bytes() &&
         (shape_ == other.shape_ || *shape_ == *other.shape_);
}

void Feature::Prefetch() const {
  constexpr size_t kNumbersPerCacheLine = 16;
  constexpr size_t kMostNumbers = 256;
  const size_t count = std::min(instance_numbers().size(), kMostNumbers);
  for (size_t i = 0; i < count; i += kNumbersPerCacheLine)
    __builtin_prefetch(&instance_numbers_[i]);
  values_.Prefetch();
}

const Feature* Feature::Unknown() {
  static const Feature* const unknown = new Feature(FeatureDraft());
  return unknown;
}

void Feature::MergeInto(FeatureDraft& draft) const {
  draft.name = std::string(name());
  if (has_flags()) AppendElements(flags(), draft.flags ? *draft.flags : draft.flags.emplace());
  if (has_attributes()) {
    AppendElements(attributes(), draft.attributes ? *draft.attributes : draft.attributes.emplace());
  }
  for (size_t i = 0; i < instance_count(); ++i) {
    AppendElements(instance(i), draft.instances.emplace_back());
  }
}

}  // namespace nodefit::matcher
