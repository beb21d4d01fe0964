#include "matcher/features/feature_json.h"

#include "absl/strings/str_cat.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/features/names.h"

namespace nodefit::matcher {
namespace {

constexpr size_t kSeenBytesPerGeneration = size_t{2} << 20;
constexpr size_t kMaxHashesSeenOnce = 10'000;

bool IsFeatureMap(absl::string_view key) {
  return key == "flags" || key == "attributes" || key == "instances";
}

bool IsMapOrNull(const doc::Value& value) { return value.is_map() || value.is_null(); }

// Gives nothing if `map` is not a map of scalars or, for flags, a map at all.
std::optional<ElementList> ReadElements(const doc::Value& map, bool flags) {
  if (!IsMapOrNull(map)) return std::nullopt;
  ElementList elements;
  elements.reserve(map.members().size());
  for (const doc::Value& member : map.members()) {
    if (!flags && (member.is_map() || member.is_list())) return std::nullopt;
    elements.emplace_back(member.key(), flags ? "" : member.text());
  }
  return elements;
}

// Reads `part`, the entry `name` of the map "flags", "attributes" or "instances".
absl::StatusOr<FeaturePtr> ParsePart(absl::string_view map, absl::string_view name,
                                     const doc::Value& part, const FeaturePool& pool) {
  const auto malformed = [&](absl::string_view shape) {
    return absl::InvalidArgumentError(
        absl::StrCat(map, " of ", Quoted(name), ": expected {elements: ", shape, "}"));
  };
  FeatureDraft draft{.name = std::string(name)};
  const doc::Value& elements = part["elements"];
  if (map == "instances") {
    constexpr absl::string_view kShape = "[{attributes: {NAME: TEXT}}]";
    if (!IsMapOrNull(part) || !(elements.is_list() || elements.is_null())) return malformed(kShape);
    for (const doc::Value& instance : elements.items()) {
      std::optional<ElementList> attributes = ReadElements(instance["attributes"], false);
      if (!IsMapOrNull(instance) || !attributes) return malformed(kShape);
      draft.instances.push_back(*std::move(attributes));
    }
  } else {
    const bool flags = map == "flags";
    std::optional<ElementList> list = ReadElements(elements, flags);
    if (!IsMapOrNull(part) || !list) return malformed(flags ? "{NAME: {}}" : "{NAME: TEXT}");
    if (!elements.is_null()) (flags ? draft.flags : draft.attributes) = std::move(list);
  }
  return pool.Intern(std::move(draft));
}

doc::Value ElementsToValue(const Feature::Elements& elements, bool flags) {
  doc::Value map = doc::Value::Map();
  for (size_t i = 0; i < elements.size(); ++i) {
    map.Add(std::string(elements.name(i)),
            flags ? doc::Value::Map() : doc::Value::String(elements.value(i)));
  }
  return map;
}

}  // namespace

absl::StatusOr<FeatureSet> ParseFeatures(const doc::Value& features, const FeaturePool& pool,
                                         DerivedFeatures derived) {
  if (!IsMapOrNull(features)) return absl::InvalidArgumentError("features: expected a map");
  std::vector<FeaturePtr> parts;
  for (const doc::Value& map : features.members()) {
    if (!IsFeatureMap(map.key())) continue;
    if (!IsMapOrNull(map)) return absl::InvalidArgumentError(map.key() + ": expected a map");
    for (const doc::Value& part : map.members()) {
      if (derived == DerivedFeatures::kLeaveOut && IsDerivedFeature(part.key())) continue;
      NODEFIT_ASSIGN_OR_RETURN(parts.emplace_back(), ParsePart(map.key(), part.key(), part, pool));
    }
  }
  return FeatureSet::Merge(std::move(parts), pool);
}

doc::Value FeaturesToValue(const FeatureSet& features) {
  doc::Value flags = doc::Value::Map();
  doc::Value attributes = doc::Value::Map();
  doc::Value instances = doc::Value::Map();
  for (const FeaturePtr& feature : features.features()) {
    const auto add = [&feature](doc::Value& map, doc::Value elements) {
      map.Add(std::string(feature->name()), doc::Value::Map().Add("elements", std::move(elements)));
    };
    if (feature->has_flags()) add(flags, ElementsToValue(feature->flags(), true));
    if (feature->has_attributes()) add(attributes, ElementsToValue(feature->attributes(), false));
    if (feature->instance_count() == 0 && (feature->has_flags() || feature->has_attributes())) {
      continue;
    }
    doc::Value list = doc::Value::List();
    for (size_t i = 0; i < feature->instance_count(); ++i) {
      list.Append(
          doc::Value::Map().Add("attributes", ElementsToValue(feature->instance(i), false)));
    }
    add(instances, std::move(list));
  }
  return doc::Value::Map()
      .Add("flags", std::move(flags))
      .Add("attributes", std::move(attributes))
      .Add("instances", std::move(instances));
}

absl::StatusOr<FeatureSet> FeatureJsonReader::Read(doc::JsonCursor& cursor) {
  std::vector<FeaturePtr> parts;
  NODEFIT_RETURN_IF_ERROR(cursor.ReadObject([&](absl::string_view map) {
    if (!IsFeatureMap(map)) return cursor.Skip();
    return cursor.ReadObject([&](absl::string_view name) -> absl::Status {
      if (IsDerivedFeature(name)) return cursor.Skip();
      NODEFIT_ASSIGN_OR_RETURN(const absl::string_view bytes, cursor.ReadUnchecked());
      NODEFIT_ASSIGN_OR_RETURN(parts.emplace_back(), ReadPart(map, name, bytes));
      return absl::OkStatus();
    });
  }));
  return FeatureSet::Merge(std::move(parts), pool_);
}

absl::StatusOr<FeaturePtr> FeatureJsonReader::ReadPart(absl::string_view map,
                                                       absl::string_view name,
                                                       absl::string_view bytes) {
  key_.clear();
  absl::StrAppend(&key_, map, name.size(), ":", name, bytes);
  if (const auto found = recent_.find(key_); found != recent_.end()) return found->second;

  FeaturePtr feature;
  if (const auto found = older_.find(key_); found != older_.end()) {
    feature = found->second;
  } else {
    NODEFIT_ASSIGN_OR_RETURN(const doc::Value part, doc::ParseJson(bytes));
    NODEFIT_ASSIGN_OR_RETURN(feature, ParsePart(map, name, part, pool_));
    if (hashes_seen_once_.size() >= kMaxHashesSeenOnce) hashes_seen_once_.clear();
    if (hashes_seen_once_.insert(absl::Hash<std::string>()(key_)).second) return feature;
  }
  recent_bytes_ += key_.size() + sizeof(Feature);
  if (recent_bytes_ > kSeenBytesPerGeneration) {
    older_ = std::exchange(recent_, {});
    recent_bytes_ = key_.size();
  }
  recent_.emplace(key_, feature);
  return feature;
}

}  // namespace nodefit::matcher
