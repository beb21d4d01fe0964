#pragma once

#include <cstddef>
#include <memory>

#include "matcher/features/feature.h"

namespace nodefit::matcher {

// Makes equal features one object, so that nodes share them and compare them by address.
// A feature leaves the pool with its last reference, which may outlive the pool.
// Thread-safe; copies are the same pool.
class FeaturePool {
 public:
  FeaturePool();

  FeaturePtr Intern(FeatureDraft draft) const;

  // How many distinct features are alive. Takes no lock.
  size_t size() const;

 private:
  struct Table;
  std::shared_ptr<Table> table_;
};

}  // namespace nodefit::matcher
