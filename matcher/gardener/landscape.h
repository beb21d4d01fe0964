#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "matcher/doc/value.h"
#include "matcher/features/feature.h"
#include "matcher/features/version.h"
#include "matcher/gardener/algebra.h"

namespace nodefit::matcher {

// Met by a node that has one of the values.
struct CapabilityRequest {
  std::string name;
  std::vector<std::string> values;
};

// What a CloudProfile and a Shoot say about the nodes of one cluster.
// Thread-safe: immutable.
class Landscape {
 public:
  // Fails, naming source and place, if either object is invalid. A pool that cannot be resolved
  // is no failure: its nodes have no capabilities, and problems() says why. A pool keeps its
  // capabilities when its image version expires.
  static absl::StatusOr<Landscape> Create(const doc::Value& profile,
                                          absl::string_view profile_source, const doc::Value& shoot,
                                          absl::string_view shoot_source, absl::Time now);

  // "name=value" elements of the flag feature gardener.capability for a node with these labels and
  // status.nodeInfo. Fails, with a clause about the node, for no known pool, or if instance type,
  // architecture or OS version contradicts the pool.
  absl::StatusOr<std::vector<std::string>> CapabilitiesOfNode(
      const Feature::Elements& labels, const Feature::Elements& node_info) const;

  // Parses the annotation nodefit.io/capabilities ("name=v1|v2,other=v"); undefined names or
  // values are errors that name the mistake.
  absl::StatusOr<std::vector<CapabilityRequest>> ParseRequest(absl::string_view annotation) const;

  // One line for each pool that could not be resolved.
  const std::vector<std::string>& problems() const { return problems_; }

 private:
  struct Pool {
    std::string machine_type;
    std::string architecture;
    std::string image_version;
    std::vector<std::string> elements;
  };

  CapabilityDefinitions definitions_;
  std::map<std::string, Pool> pools_;
  std::vector<std::string> problems_;
};

}  // namespace nodefit::matcher
