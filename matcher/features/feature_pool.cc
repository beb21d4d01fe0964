#include "matcher/features/feature_pool.h"

#include <atomic>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "matcher/base/mutex.h"
#include "matcher/features/instance_numbers.h"

namespace nodefit::matcher {

struct FeaturePool::Table {
  struct ContentHash {
    size_t operator()(const Feature* feature) const { return feature->hash(); }
  };
  struct ContentEqual {
    bool operator()(const Feature* a, const Feature* b) const { return a == b || *a == *b; }
  };

  void Release(const Feature* feature) {
    const std::unique_ptr<const Feature> owned(feature);
    const MutexLock lock(mutex);
    // Intern() may have replaced this feature with an equal one while it was dying.
    const auto found = features.find(feature);
    if (found != features.end() && found->first == feature) features.erase(found);
    --alive;
  }

  Mutex mutex;
  absl::flat_hash_map<const Feature*, std::weak_ptr<const Feature>, ContentHash, ContentEqual>
      features ABSL_GUARDED_BY(mutex);
  InstanceNumbers numbers ABSL_GUARDED_BY(mutex);
  std::atomic<size_t> alive = 0;
};

FeaturePool::FeaturePool() : table_(std::make_shared<Table>()) {}

FeaturePtr FeaturePool::Intern(FeatureDraft draft) const {
  auto feature = std::make_unique<Feature>(std::move(draft));
  const MutexLock lock(table_->mutex);
  if (const auto found = table_->features.find(feature.get()); found != table_->features.end()) {
    if (FeaturePtr existing = found->second.lock()) return existing;
    table_->features.erase(found);
  }
  for (size_t i = 0; i < feature->instance_count(); ++i) {
    const uint32_t number = table_->numbers.Of(feature->instance(i));
    if (number == 0) continue;
    feature->instance_numbers_.resize(feature->instance_count());
    feature->instance_numbers_[i] = number;
  }
  FeaturePtr shared(feature.release(),
                    [table = table_](const Feature* dying) { table->Release(dying); });
  table_->features.emplace(shared.get(), shared);
  ++table_->alive;
  return shared;
}

size_t FeaturePool::size() const { return table_->alive; }

}  // namespace nodefit::matcher
