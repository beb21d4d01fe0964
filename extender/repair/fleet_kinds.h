#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "extender/decision/eligibility/placement.h"
#include "extender/repair/sightings.h"
#include "matcher/index/snapshot.h"
#include "matcher/lessons/kind.h"

namespace nodefit::repair {

// The kind of each node of an index. Equal kinds are one object. Thread-compatible.
class FleetKinds {
 public:
  struct Member {
    const std::string* name;
    matcher::Slot slot;
    lessons::KindPtr kind;
  };

  // Does nothing for the index that it has.
  void Update(std::shared_ptr<const matcher::Snapshot> index);

  // Null for a node that the index lacks.
  const Member* Find(Id node) const;
  // Whether a node of one of those kinds, which must be of this fleet, is eligible.
  bool AllowsOneOf(const decision::Placement& placement,
                   const std::set<const lessons::Kind*>& kinds) const;
  // For each kind, its node with the first name.
  const std::vector<Member>& examples() const { return examples_; }

 private:
  std::shared_ptr<const matcher::Snapshot> index_;
  absl::flat_hash_map<Id, Member> members_;
  std::vector<Member> examples_;
};

}  // namespace nodefit::repair
