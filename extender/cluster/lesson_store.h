#pragma once

#include "extender/cluster/optional_store.h"
#include "extender/cluster/stored_lessons.h"

namespace nodefit::cluster {

// Follows the ConfigMap of lessons.
class LessonStore : public OptionalStore<StoredLessons> {
 public:
  using OptionalStore::OptionalStore;

 private:
  bool Change(StoredLessons& stored, absl::string_view json, bool deleted) override;
};

}  // namespace nodefit::cluster
