#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "extender/images/look_ups/image_source.h"

namespace nodefit::images {

// What the readers of the image cache see of one image. Times are by SteadyNow().
struct ImageRecord {
  bool has_finished() const { return finished != absl::InfinitePast(); }
  absl::Time last_used() const { return absl::FromUnixMicros(*used); }
  void MarkUsed(absl::Time now) const {
    used->store(absl::ToUnixMicros(now), std::memory_order_relaxed);
  }
  // An image is in use, and so is refreshed, for five intervals after a Pod last asked for it.
  bool InUse(absl::Duration refresh_interval, absl::Time now) const {
    return now - last_used() < 5 * refresh_interval;
  }

  ImageState state;
  absl::Time finished = absl::InfinitePast();     // When its last whole look-up ended.
  absl::Time tag_checked = absl::InfinitePast();  // When its tag was last resolved, or tried.
  matcher::PlatformSet configs_tried;             // What its last whole look-up was asked for.
  // When a Pod last asked for it, in microseconds. All versions of the record share this, and it
  // is the one thing that readers write.
  std::shared_ptr<std::atomic<int64_t>> used = std::make_shared<std::atomic<int64_t>>();
};

// The records of all images at one moment, by ImageKey::ToString(). It is cut into shards that
// copies share, so a changed copy costs one shard and not the whole table. Shared as const.
class StateTable {
 public:
  // Null if there is none.
  const ImageRecord* Find(const std::string& name) const;
  void Put(const std::string& name, const ImageRecord& record);
  void Erase(const std::string& name);

  // The name of the record that answers for `key`, which need not exist yet.
  std::string NameFor(const ImageKey& key) const;

  absl::Duration refresh_interval;
  absl::Duration tags_trusted_for;
  // Whether the anonymous key's record answers for every key of its image, unless it is
  // inconclusive. A public image is then looked up once, whoever asks.
  bool anonymous_first = false;

 private:
  using Shard = absl::flat_hash_map<absl::string_view,
                                    std::shared_ptr<const std::pair<std::string, ImageRecord>>>;
  static constexpr size_t kShards = 128;

  static size_t ShardOf(const std::string& name) {
    return std::hash<std::string>()(name) % kShards;
  }
  // Replaces the name's shard with a copy that lacks the name.
  Shard& CopyShardWithout(const std::string& name);

  std::array<std::shared_ptr<const Shard>, kShards> shards_;
};

}  // namespace nodefit::images
