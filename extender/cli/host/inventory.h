#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "matcher/doc/value.h"
#include "matcher/eval/program.h"
#include "matcher/features/feature_set.h"

namespace nodefit::host {

// What is known of one machine outside a cluster, and what is not.
struct Inventory {
  // Why nothing is known of `feature`; empty if it is known, even if only to be absent.
  std::string WhyUnknown(const std::string& feature) const;

  // Terms that ask about what is not known count as unknown, never as a mismatch.
  matcher::Verdict Evaluate(const matcher::Program& program, absl::Span<const std::string> tags,
                            matcher::Trace& trace) const;

  matcher::FeatureSet features;
  // Whether a feature that is not listed is absent, as in NFD's output, or only not looked for.
  bool complete = true;
  // Features that were looked for in vain, with the cause.
  std::map<std::string, std::string> undiscovered;
  // By feature, the elements that NFD may publish and that discovery cannot see.
  std::map<std::string, std::vector<std::string>> unseen;
};

// What `nfd export features` prints, with the gaps of an incomplete inventory under "nodefit".
doc::Value InventoryToValue(const Inventory& inventory);

// Reads that form, or the NodeFeatures of one node. An error names `source` and the place.
absl::StatusOr<Inventory> ParseInventory(std::vector<doc::Value> objects, absl::string_view source);

}  // namespace nodefit::host
