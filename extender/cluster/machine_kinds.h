#pragma once

#include <cstdint>
#include <map>

#include "matcher/index/bitmap.h"
#include "matcher/index/snapshot.h"
#include "matcher/profile/machine.h"

namespace nodefit::cluster {

inline profile::Machine MachineOf(const matcher::Node& node) {
  return profile::Machine::Of([&node](absl::string_view name) { return node.Input(name); });
}

// The nodes of an index, grouped by all that a profile can ask of them. Thread-compatible.
class MachineKinds {
 public:
  // Looks only at the nodes that have changed. REQUIRES: all snapshots come from one IndexBuilder.
  void Update(const matcher::Snapshot& index);

  // Whether a profile could tell some of these nodes apart. One of which NFD has not reported yet
  // differs only by its platform, so that each new node does not make a fleet look mixed.
  bool Differ(const matcher::Bitmap& nodes) const;
  bool mixed() const { return mixed_; }

  // The kinds that some node is of, with those nodes. The flag says whether NFD has reported.
  const std::map<std::pair<profile::Machine, bool>, matcher::Bitmap>& all() const { return kinds_; }

 private:
  std::map<std::pair<profile::Machine, bool>, matcher::Bitmap> kinds_;
  uint64_t version_ = 0;
  bool mixed_ = false;
};

}  // namespace nodefit::cluster
