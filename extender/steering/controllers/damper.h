#pragma once

#include <map>
#include <set>
#include <string>

#include "absl/time/time.h"
#include "extender/steering/model/labels.h"

namespace nodefit::steering {

// Keeps a node whose features flap from being patched at each flip. It stops fitting at once, and
// starts again only once it is steady. Thread-compatible.
class Damper {
 public:
  static constexpr absl::Duration kSteadyAfter = absl::Seconds(3);

  // Takes out of `change` what must wait, and returns when that may be made. Call it for each
  // state of the node, even if there is no change.
  absl::Time Damp(const std::string& node, NodeChange& change, absl::Time now);
  // Forgets the nodes that have lost nothing of late.
  void Tidy(absl::Time now);

 private:
  struct Loss {
    std::set<std::string> hashes;
    absl::Time last_unfit;
    absl::Time fit_since = absl::InfiniteFuture();
  };

  std::map<std::string, Loss> losses_;
};

}  // namespace nodefit::steering
