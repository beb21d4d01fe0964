#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "extender/images/look_ups/attempt.h"
#include "extender/images/look_ups/look_up_pool.h"
#include "extender/images/look_ups/state_table.h"
#include "extender/registry/oci/content_cache.h"

namespace nodefit::images {

using Waiters = std::vector<std::function<void()>>;

// All that an ImageStore keeps for one key. Guarded by its lock, except for the two constants.
struct Entry {
  bool checking_tag() const { return tag_check_ends != absl::InfiniteFuture(); }
  bool retrying() const { return failing_since != absl::InfiniteFuture(); }
  bool under_way() const { return running || !queued_for.empty() || checking_tag(); }
  size_t bytes() const { return known.spec_bytes + (content != nullptr ? content->bytes() : 0); }

  const ImageKey key;
  const std::string name;

  ImageRecord record;
  Knowledge known;
  absl::Time succeeded = absl::InfinitePast();  // When a registry last confirmed `known`.
  std::shared_ptr<oci::ContentCache> content;   // Kept from one failed look-up to the next.
  matcher::PlatformSet configs_for;             // What its look-ups are to ask for.
  int failures = 0;
  absl::Time next_refresh;

  // An entry may wait in the queues of several namespaces. The first job to start raises `round`,
  // which makes the others void.
  std::set<LookUpPool::Owner> queued_for;
  uint64_t round = 0;
  bool running = false;
  bool tag_moved = false;  // Whether the running look-up has found that.

  absl::Time tag_check_ends = absl::InfiniteFuture();
  // Set while the entry stays pending through failed look-ups. Patience is counted from it.
  absl::Time failing_since = absl::InfiniteFuture();
  std::string awaited_by;  // The namespace in whose turn those are tried again.
  bool wait_claimed = false;
  Waiters waiters;
  // Of an anonymous entry: the other keys that wait for it, each with its requester's namespace, by
  // name. They get look-ups of their own if this one is inconclusive.
  std::map<std::string, std::pair<ImageKey, std::string>> followers;
};

using EntryPtr = std::shared_ptr<Entry>;
using Entries = absl::flat_hash_map<absl::string_view, EntryPtr>;  // By their own `name`.

}  // namespace nodefit::images
