#include "extender/decision/workloads/template_builder.h"

#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "matcher/base/text.h"

namespace nodefit::workloads {
namespace {

using doc::Value;

// Pod::From() passes over what the API server would have refused. A person's file is checked.
std::optional<Omission> FindFlaw(const Value& metadata, const Value& spec) {
  for (const char* key : {"containers", "initContainers", "tolerations"}) {
    if (!spec[key].is_list() && !spec[key].is_null())
      return Omission{spec[key].place(), absl::StrCat(key, " must be a list")};
  }
  for (const Value* map : {&metadata["annotations"], &spec["nodeSelector"], &spec["affinity"]}) {
    if (!map->is_map() && !map->is_null())
      return Omission{map->place(), map->key() + " must be a map"};
  }
  if (const Value& required =
          spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
      !required.is_null() && required["nodeSelectorTerms"].items().empty()) {
    return Omission{required.place(),
                    "required node affinity must have a list of nodeSelectorTerms"};
  }
  for (const char* key : {"containers", "initContainers"}) {
    for (const Value& container : spec[key].items()) {
      const Value& image = container["image"];
      if (image.text().empty()) return Omission{container.place(), "this container names no image"};
      if (absl::StrContains(image.text(), "{{") || absl::StrContains(image.text(), '$')) {
        return Omission{image.place(),
                        absl::StrCat("the image ", Quoted(image.text()), " is filled in later")};
      }
    }
  }
  for (const Value& annotation : metadata["annotations"].members()) {
    if (annotation.is_list() || annotation.is_map())
      return Omission{annotation.place(), "an annotation must be text, such as \"a,b\""};
  }
  return std::nullopt;
}

}  // namespace

bool TemplateBuilder::HasRoomAt(doc::Place place) {
  if (attempts_ == limit_)
    Omit(place, absl::StrCat("the object has more than the limit of ", limit_, " Pod templates"));
  return attempts_++ < limit_;
}

void TemplateBuilder::Add(std::string path, const Value& metadata, const Value& spec,
                          bool on_every_node) {
  if (std::optional<Omission> flaw = FindFlaw(metadata, spec)) {
    result_.omissions.push_back(*std::move(flaw));
    return;
  }
  const Value& own = object_["metadata"];
  Value named = AsMap(metadata)
                    .Set("name", own[own["name"].is_null() ? "generateName" : "name"])
                    .Set("namespace", own["namespace"]);
  result_.found.push_back({std::move(path),
                           Value::Map().Set("metadata", std::move(named)).Set("spec", spec),
                           on_every_node});
}

Value AsMap(const Value& value) { return value.is_map() ? value : Value::Map(); }

Value AsList(const Value& value) { return value.is_list() ? value : Value::List(); }

Value Overlaid(const Value& under, const Value& over) {
  absl::flat_hash_set<absl::string_view> keys;
  Value both = Value::Map();
  for (const Value* map : {&over, &under}) {
    for (const Value& member : map->members()) {
      if (keys.insert(member.key()).second) both.Add(member.key(), member);
    }
  }
  return both;
}

Value Joined(const Value& first, const Value& second) {
  Value both = AsList(first);
  for (const Value& item : second.items()) both.Append(item);
  return both;
}

}  // namespace nodefit::workloads
