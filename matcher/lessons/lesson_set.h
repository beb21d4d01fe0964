#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "matcher/lessons/lesson.h"

namespace nodefit::lessons {

// All lessons, with the standing ones ready for a scheduling call. Thread-compatible.
class LessonSet {
 public:
  struct Standing {
    Run run;
    matcher::CheckPtr check;
    std::string evidence;
  };

  LessonSet() = default;
  explicit LessonSet(std::vector<Lesson> lessons);

  const std::vector<Lesson>& all() const { return all_; }
  // The standing lessons of a namespace that have that digest, or that image's name, for any
  // command. One that covers fewer nodes comes before one that covers those and more.
  absl::Span<const Standing> Find(absl::string_view ns, absl::string_view digest_or_image) const;
  bool HasStandingIn(absl::string_view ns) const { return standing_.contains(ns); }

 private:
  std::vector<Lesson> all_;
  absl::flat_hash_map<std::string, absl::flat_hash_map<std::string, std::vector<Standing>>>
      standing_;
};

// As the `data` of a ConfigMap. docs/reference/formats.md describes the format.
doc::Value LessonsAsData(const std::vector<Lesson>& lessons);
// No data at all holds no lesson.
absl::StatusOr<std::vector<Lesson>> LessonsFromData(const doc::Value& data);

}  // namespace nodefit::lessons
