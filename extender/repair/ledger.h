#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "matcher/doc/value.h"

namespace nodefit::repair {

// It lies in the namespace of the rollout state.
inline constexpr const char* kLedgerConfigMap = "nodefit-evictions";

struct Eviction {
  bool operator==(const Eviction& other) const = default;

  absl::Time time;  // By the wall clock.
  std::string ns;
  std::string workload;  // The uid of the Pod's controller.
  std::string trial;     // Equal for one revision and run on one kind of node.
  std::string pod;       // Its uid.
  // Whether the Pod came after an earlier eviction of that trial, which should have kept it away.
  bool is_return = false;
};

// The evictions of the last day, oldest first. Each is entered before it is made, so that no crash
// of nodefit and no second replica gets past a limit.
struct Ledger {
  static constexpr absl::Duration kKeepFor = absl::Hours(24);
  static constexpr size_t kMaxEntries = 3000;

  // From the `data` of a ConfigMap. No data at all holds no eviction.
  static absl::StatusOr<Ledger> FromData(const doc::Value& data);
  // docs/reference/formats.md describes the format.
  doc::Value AsData() const;

  void Add(Eviction eviction);

  std::vector<Eviction> entries;
};

}  // namespace nodefit::repair
