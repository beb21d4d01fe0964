#include "matcher/features/feature_pool.h"

#include <utility>

#include "matcher/base/intern_table.h"
#include "matcher/base/mutex.h"
#include "matcher/features/instance_numbers.h"

namespace nodefit::matcher {

// The lock of `features` is taken before `numbers_mutex`.
struct FeaturePool::Table {
  void Number(Feature& feature) {
    const MutexLock lock(numbers_mutex);
    for (size_t i = 0; i < feature.instance_count(); ++i) {
      const uint32_t number = numbers.Of(feature.instance(i));
      if (number == 0) continue;
      if (feature.instance_numbers_ == nullptr)
        feature.instance_numbers_ = std::make_unique<uint32_t[]>(feature.instance_count());
      feature.instance_numbers_[i] = number;
    }
  }

  InternTable<Feature>::Ptr features = InternTable<Feature>::Create();
  InternTable<Feature::Shape>::Ptr shapes = InternTable<Feature::Shape>::Create();
  Mutex numbers_mutex;
  InstanceNumbers numbers ABSL_GUARDED_BY(numbers_mutex);
};

FeaturePool::FeaturePool() : table_(std::make_shared<Table>()) {}

FeaturePtr FeaturePool::Intern(FeatureDraft draft) const {
  Feature feature(std::move(draft), table_->shapes.get());
  return table_->features->Intern(feature, [&] {
    table_->Number(feature);
    return std::move(feature);
  });
}

size_t FeaturePool::size() const { return table_->features->size(); }

}  // namespace nodefit::matcher
