#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "matcher/base/mutex.h"
#include "matcher/needs/image_config.h"
#include "matcher/needs/platform.h"

namespace nodefit::oci {

// What is kept of one manifest's config.
struct ReadConfig {
  matcher::Platform platform;
  std::string variant;
  matcher::ImageConfig evidence;
};

using ReadConfigPtr = std::shared_ptr<const ReadConfig>;

// The configs that some Image still holds, so that tags which share a manifest share one reading of
// its config. The key is the manifest's whole address: a look-up gets this far only with the right
// to read that repository, and so cannot learn of another's content by naming its digest.
// Thread-safe.
class ConfigTable {
 public:
  // Null if there is none.
  ReadConfigPtr Find(const std::string& address) {
    const MutexLock lock(mutex_);
    const auto found = configs_.find(address);
    return found != configs_.end() ? found->second.lock() : nullptr;
  }

  ReadConfigPtr Keep(const std::string& address, ReadConfig config) {
    auto kept = std::make_shared<const ReadConfig>(std::move(config));
    const MutexLock lock(mutex_);
    if (configs_.size() >= sweep_at_) {
      std::erase_if(configs_, [](const auto& each) { return each.second.expired(); });
      sweep_at_ = std::max(kFirstSweep, 2 * configs_.size());
    }
    configs_[address] = kept;
    return kept;
  }

 private:
  static constexpr size_t kFirstSweep = 256;

  Mutex mutex_;
  std::map<std::string, std::weak_ptr<const ReadConfig>> configs_ ABSL_GUARDED_BY(mutex_);
  size_t sweep_at_ ABSL_GUARDED_BY(mutex_) = kFirstSweep;
};

}  // namespace nodefit::oci
