#pragma once

#include <memory>

#include "absl/status/status.h"
#include "extender/cluster/listing.h"
#include "matcher/doc/value.h"
#include "matcher/lessons/lesson_set.h"

namespace nodefit::cluster {

// It lies in the namespace of the rollout state.
inline constexpr const char* kLessonsConfigMap = "nodefit-lessons";

struct StoredLessons {
  // `object` is the ConfigMap, or null if there is none.
  static StoredLessons From(const doc::Value& object);

  Listing listing = Listing::kDone;
  std::shared_ptr<const lessons::LessonSet> set = std::make_shared<lessons::LessonSet>();
  doc::Value head;       // The object without its data, for the next write; or null.
  absl::Status problem;  // Why it holds no lesson, and must not be written to.
};

}  // namespace nodefit::cluster
