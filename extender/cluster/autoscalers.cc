#include "extender/cluster/autoscalers.h"

#include <bit>

#include "absl/strings/match.h"
#include "matcher/doc/json_cursor.h"
#include "matcher/features/names.h"

namespace nodefit::cluster {

absl::string_view KarpenterPoolOf(const matcher::Node& node) {
  return node.features.Attribute(matcher::kNodeLabels, kKarpenterPoolLabel);
}

bool IsFargate(const matcher::Node& node) {
  return node.features.Attribute(matcher::kNodeLabels, "eks.amazonaws.com/compute-type") ==
         "fargate";
}

// All of its nodes are named alike, so one tells.
bool IsAutopilot(const matcher::Snapshot& index) {
  for (size_t page = 0; page < index.pages().size(); ++page) {
    const uint64_t occupied = index.pages()[page]->occupied;
    if (occupied == 0) continue;
    const size_t slot = page * matcher::kSlotsPerPage + std::countr_zero(occupied);
    return absl::StartsWith(index.node(static_cast<matcher::Slot>(slot)).name, "gk3-");
  }
  return false;
}

bool NameStore::Change(ObjectNames& set, absl::string_view json, bool deleted) {
  const doc::Value object =
      doc::JsonCursor(json).ReadSelected({"metadata.name"}).value_or(doc::Value());
  const std::string& name = object["metadata"]["name"].text();
  return deleted ? set.names.erase(name) != 0 : set.names.insert(name).second;
}

}  // namespace nodefit::cluster
