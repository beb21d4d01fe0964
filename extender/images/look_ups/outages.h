#pragma once

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "extender/images/look_ups/image_source.h"

namespace nodefit::images {

// Knows since when look-ups have been failing, which is where lookups.patience is counted from.
// Thread-compatible.
//
// An outage is that of an image, of its repository, and of what is to blame: the host, or one
// credential's quota or source there. An image's failure dates from the oldest of the three, and a
// proper answer for it ends all three. Only an outage that has just begun begins the next wider
// one, so a repository that stays broken while its host answers is not held against the host.
class Outages {
 public:
  // Takes the outcome of a look-up. Returns since when it has been failing, or InfinitePast() if it
  // has not failed in a way that may pass.
  absl::Time Note(const ImageKey& key, const absl::Status& outcome, absl::Time now);

  // Drops the outages without a failure since `time`. Nobody has looked, so they may well be over.
  void ForgetUnseenSince(absl::Time time);

 private:
  struct Outage {
    absl::Time began;
    absl::Time last_seen;
  };

  absl::flat_hash_map<std::string, Outage> outages_;
};

}  // namespace nodefit::images
