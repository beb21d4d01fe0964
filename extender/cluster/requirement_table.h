#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "extender/cluster/requirement_object.h"
#include "extender/cluster/requirement_room.h"
#include "extender/io/metrics/registry.h"
#include "extender/io/system/signal.h"
#include "matcher/base/mutex.h"
#include "matcher/needs/requirement_set.h"

namespace nodefit::cluster {

// Holds the requirement objects of both kinds, and decides which form of each is in force. Given
// the same objects in any order, every replica comes to the same choice. Thread-safe.
//
// Within a namespace, older objects come first. One for which there is no room is *left out*: its
// spec is freed, and only its name and size are kept. So when room appears, it has to be put again.
class RequirementTable {
 public:
  struct Record {
    // Its form's `requirement` is null unless that is in force.
    RequirementObject object;
    // The size of its valid form, even if that is left out. All zero if it has none.
    RequirementLimits::Allowance size;
    std::string left_out;  // The limit that it is past, in words; or empty.
  };
  using RecordPtr = std::shared_ptr<const Record>;

  explicit RequirementTable(metrics::Registry& registry, RequirementLimits limits = {});

  // An invalid object keeps the newest valid form that is known of it.
  void Put(RequirementObject object);
  void Remove(const matcher::RequirementName& name);
  // Removes the objects of one kind, except those in `names`.
  void KeepOnly(bool cluster_wide, const std::set<matcher::RequirementName>& names);

  // What is in force. It is the same pointer for as long as that does not change.
  std::shared_ptr<const matcher::RequirementSet> InForce();
  // The sizes of the objects, likewise.
  std::shared_ptr<const RequirementRoom> Room();
  // Whether there is room now for an object of that kind that was left out.
  bool WantsList(bool cluster_wide);

  // In order of name.
  std::vector<RecordPtr> Records();
  // Null if there is no such object.
  RecordPtr Find(const matcher::RequirementName& name);
  // Rises whenever a record changes.
  uint64_t version();
  Signal& changed() { return changed_; }

 private:
  // One namespace's objects, or the cluster's.
  struct Scope {
    std::map<std::string, RecordPtr> records;  // By name.
    bool changed = true;                       // Since it was last settled.
    size_t granted_bytes = 0;
    bool has_room_for_left_out = false;
    std::vector<matcher::RequirementPtr> in_force;
  };

  // Applies the limits to what has changed, and brings `in_force_` up to date.
  void Settle() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Brings `room_` up to date.
  void Measure() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Returns whether the scope's `in_force` changed.
  bool Admit(Scope& scope, const RequirementLimits::Allowance& allowance)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ReportCounts(const metrics::Registry::Report& report);

  metrics::Counter& left_out_;
  Signal changed_;

  Mutex mutex_;
  std::map<std::string, Scope> scopes_ ABSL_GUARDED_BY(mutex_);  // The cluster's is under "".
  std::shared_ptr<const matcher::RequirementSet> in_force_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<const RequirementRoom> room_ ABSL_GUARDED_BY(mutex_);
  uint64_t version_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t settled_version_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t unsettled_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace nodefit::cluster
