#include "matcher/features/feature_pool.h"

#include <utility>

#include "matcher/base/mutex.h"
#include "matcher/features/instance_numbers.h"
#include "matcher/features/intern_table.h"

namespace nodefit::matcher {

// The lock of `features` is taken before either of the other two.
struct FeaturePool::Table {
  void Number(Feature& feature) {
    const MutexLock lock(numbers_mutex);
    for (size_t i = 0; i < feature.instance_count(); ++i) {
      const uint32_t number = numbers.Of(feature.instance(i));
      if (number == 0) continue;
      feature.instance_numbers_.resize(feature.instance_count());
      feature.instance_numbers_[i] = number;
    }
  }

  std::shared_ptr<InternTable<Feature>> features = std::make_shared<InternTable<Feature>>();
  std::shared_ptr<InternTable<Feature::Shape>> shapes =
      std::make_shared<InternTable<Feature::Shape>>();
  Mutex numbers_mutex;
  InstanceNumbers numbers ABSL_GUARDED_BY(numbers_mutex);
};

FeaturePool::FeaturePool() : table_(std::make_shared<Table>()) {}

FeaturePtr FeaturePool::Intern(FeatureDraft draft) const {
  Feature feature(std::move(draft));
  return table_->features->Intern(feature, [&] {
    feature.shape_ = table_->shapes->Intern(*feature.shape_, [&] { return *feature.shape_; });
    table_->Number(feature);
    return std::move(feature);
  });
}

size_t FeaturePool::size() const { return table_->features->size(); }

}  // namespace nodefit::matcher
