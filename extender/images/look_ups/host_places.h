#pragma once

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"

namespace nodefit::images {

// How many look-ups may run at once at each registry. It starts low, rises while Pods wait and the
// registry keeps up, and halves when it does not. Thread-compatible.
class HostPlaces {
 public:
  static constexpr int64_t kAtFirst = 8;
  static constexpr int64_t kLeast = 4;
  // After a registry has been strained, its number does not rise for this long.
  static constexpr absl::Duration kRest = absl::Minutes(5);

  // `most` is lookups.maxPerHost.
  int64_t Of(const std::string& host, int64_t most) const;

  // A look-up for a waiting Pod went well, while the host had no place to spare.
  void NoteKeptUp(const std::string& host, int64_t most, absl::Time now);
  // A call of a look-up that began at `began` was throttled, or failed in a way that may pass.
  void NoteStrain(const std::string& host, int64_t most, absl::Time began, absl::Time now);
  // No look-up runs there any longer.
  void NoteIdle(const std::string& host, absl::Time now);

 private:
  struct Places {
    int64_t count = kAtFirst;
    absl::Time halved = absl::InfinitePast();
  };

  absl::flat_hash_map<std::string, Places> by_host_;
};

}  // namespace nodefit::images
