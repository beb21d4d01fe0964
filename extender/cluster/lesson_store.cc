#include "extender/cluster/lesson_store.h"

#include <utility>

#include "extender/io/system/log.h"
#include "matcher/doc/json_cursor.h"

namespace nodefit::cluster {

StoredLessons StoredLessons::From(const doc::Value& object) {
  StoredLessons stored;
  if (!object.is_map()) return stored;
  stored.head = doc::Value::Map().Set("metadata", object["metadata"]);
  absl::StatusOr<std::vector<lessons::Lesson>> read = lessons::LessonsFromData(object["data"]);
  stored.problem = read.status();
  if (read.ok()) {
    stored.set = std::make_shared<lessons::LessonSet>(*std::move(read));
  } else {
    Log(LogLevel::kWarning, "the stored lessons are unreadable, and are left as they are",
        {{"configMap", kLessonsConfigMap}, {"error", read.status().message()}});
  }
  return stored;
}

bool LessonStore::Change(StoredLessons& stored, absl::string_view json, bool deleted) {
  const doc::Selection fields = {
      "data", "metadata.name|uid|resourceVersion|labels|annotations|ownerReferences|finalizers"};
  stored = StoredLessons::From(
      deleted ? doc::Value() : doc::JsonCursor(json).ReadSelected(fields).value_or(doc::Value()));
  return true;
}

}  // namespace nodefit::cluster
