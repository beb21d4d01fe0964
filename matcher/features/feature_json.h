#pragma once

// NFD's form of a node's features: `spec.features` of a NodeFeature, which is also what
// `nfd export features` prints.

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "matcher/doc/json_cursor.h"
#include "matcher/doc/value.h"
#include "matcher/features/feature_set.h"

namespace nodefit::matcher {

// What becomes of the names for which IsDerivedFeature() holds. Only what nodefit itself has
// written may keep them.
enum class DerivedFeatures : uint8_t { kLeaveOut, kKeep };

// Reads features from a parsed document.
absl::StatusOr<FeatureSet> ParseFeatures(const doc::Value& features, const FeaturePool& pool,
                                         DerivedFeatures derived = DerivedFeatures::kLeaveOut);

doc::Value FeaturesToValue(const FeatureSet& features);

// Gives what ParseFeatures() gives, straight from JSON text. A feature whose exact bytes were
// seen lately is not parsed again, and in a fleet that is nearly every byte.
// Thread-compatible.
class FeatureJsonReader {
 public:
  explicit FeatureJsonReader(const FeaturePool& pool) : pool_(pool) {}

  // Consumes one value.
  absl::StatusOr<FeatureSet> Read(doc::JsonCursor& cursor);

 private:
  // From the map's and the feature's name and its bytes.
  using Seen = absl::flat_hash_map<std::string, FeaturePtr>;

  absl::StatusOr<FeaturePtr> ReadPart(absl::string_view map, absl::string_view name,
                                      absl::string_view bytes);

  FeaturePool pool_;
  std::string key_;
  // When `recent_` is full it becomes `older_`; what is in use is carried back.
  Seen recent_;
  Seen older_;
  size_t recent_bytes_ = 0;
  // Bytes are kept only when they come a second time, as a node's own name never does.
  absl::flat_hash_set<size_t> hashes_seen_once_;
};

}  // namespace nodefit::matcher
