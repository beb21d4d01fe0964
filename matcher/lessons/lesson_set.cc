#include "matcher/lessons/lesson_set.h"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "matcher/base/text.h"
#include "matcher/base/timestamp.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/json.h"

namespace nodefit::lessons {
namespace {

using doc::Value;

constexpr const char* kLessonsFormat = "1";

Value LessonAsValue(const Lesson& lesson, const std::string& kind) {
  return Value::Map()
      .SetText("namespace", lesson.run.ns)
      .SetText("image", lesson.run.image)
      .SetText("digest", lesson.run.digest)
      .SetText("command", lesson.run.command)
      .SetText("aspect", Exclusion::kAspectNames[static_cast<size_t>(lesson.exclusion.aspect)])
      .SetText("kind", kind)
      .SetText("state", Lesson::kStateNames[static_cast<size_t>(lesson.state)])
      .SetText("death", kDeathNames[static_cast<size_t>(lesson.death)])
      .Set("status", Value::Integer(lesson.status))
      .SetText("node", lesson.node)
      .SetText("lacks", lesson.lacks)
      .SetText("otherNode", lesson.other_node)
      .Set("healthyThere", Value::Bool(lesson.is_healthy_there))
      .SetText("used", Timestamp(lesson.used));
}

std::optional<Lesson> LessonFromValue(const Value& value,
                                      const std::map<std::string, KindPtr>& kinds) {
  const auto aspect = Named<Exclusion::Aspect>(Exclusion::kAspectNames, value["aspect"].text());
  const auto kind = kinds.find(value["kind"].text());
  const auto state = Named<Lesson::State>(Lesson::kStateNames, value["state"].text());
  const auto death = Named<Death>(kDeathNames, value["death"].text());
  const std::optional<absl::Time> used = ParseTimestamp(value["used"].text());
  if (!aspect || kind == kinds.end() || !state || !death || !used) return std::nullopt;
  return Lesson{.run = {value["namespace"].text(), value["command"].text(), value["image"].text(),
                        value["digest"].text()},
                .exclusion = {*aspect, kind->second},
                .state = *state,
                .death = *death,
                .status = static_cast<int>(value["status"].AsInteger().value_or(0)),
                .node = value["node"].text(),
                .lacks = value["lacks"].text(),
                .other_node = value["otherNode"].text(),
                .is_healthy_there = value["healthyThere"].AsBool() == true,
                .used = *used};
}

}  // namespace

LessonSet::LessonSet(std::vector<Lesson> lessons) : all_(std::move(lessons)) {
  std::vector<const Lesson*> standing;
  for (const Lesson& each : all_) {
    if (each.state == Lesson::State::kStanding) standing.push_back(&each);
  }
  std::ranges::stable_sort(standing, {},
                           [](const Lesson* each) { return each->exclusion.kind->flags.size(); });
  for (const Lesson* each : standing) {
    const Standing entry{each->run, each->exclusion.AsCheck(), each->Evidence()};
    standing_[entry.run.ns][entry.run.image].push_back(entry);
    if (!entry.run.digest.empty()) standing_[entry.run.ns][entry.run.digest].push_back(entry);
  }
}

absl::Span<const LessonSet::Standing> LessonSet::Find(absl::string_view ns,
                                                      absl::string_view digest_or_image) const {
  const auto own = standing_.find(ns);
  if (own == standing_.end()) return {};
  const auto found = own->second.find(digest_or_image);
  return found == own->second.end() ? absl::Span<const Standing>() : found->second;
}

Value LessonsAsData(const std::vector<Lesson>& lessons) {
  Value kinds = Value::Map();
  Value list = Value::List();
  for (const Lesson& each : lessons) {
    const std::string kind = each.exclusion.kind->Digest();
    if (kinds.Find(kind) == nullptr) kinds.Set(kind, KindAsValue(*each.exclusion.kind));
    list.Append(LessonAsValue(each, kind));
  }
  return Value::Map()
      .SetText("version", kLessonsFormat)
      .SetText("kinds", doc::ToJson(kinds))
      .SetText("lessons", doc::ToJson(list));
}

absl::StatusOr<std::vector<Lesson>> LessonsFromData(const Value& data) {
  std::vector<Lesson> lessons;
  if (data.members().empty()) return lessons;
  if (data["version"].text() != kLessonsFormat) {
    return absl::FailedPreconditionError(
        absl::StrCat("data.version is ", Quoted(data["version"].text()),
                     ", and this nodefit knows only version ", kLessonsFormat));
  }
  const absl::StatusOr<Value> table = doc::ParseJson(data["kinds"].text());
  if (!table.ok()) return doc::WithContext("data.kinds", table.status());
  const absl::StatusOr<Value> list = doc::ParseJson(data["lessons"].text());
  if (!list.ok()) return doc::WithContext("data.lessons", list.status());
  std::map<std::string, KindPtr> kinds;
  for (const Value& each : table->members()) {
    if (std::optional<Kind> kind = KindFromValue(each))
      kinds[each.key()] = std::make_shared<const Kind>(*std::move(kind));
  }
  for (const Value& each : list->items()) {
    std::optional<Lesson> lesson = LessonFromValue(each, kinds);
    if (!lesson) {
      return absl::InvalidArgumentError(
          absl::StrCat("item ", lessons.size() + 1,
                       " of data.lessons lacks a known aspect, kind, state, death or time"));
    }
    lessons.push_back(*std::move(lesson));
  }
  return lessons;
}

}  // namespace nodefit::lessons
