#include "matcher/doc/object_handler.h"

#include "matcher/base/status_macros.h"
#include "matcher/doc/json.h"
#include "matcher/doc/place_map.h"
#include "matcher/doc/yaml.h"

namespace nodefit::doc {

absl::StatusOr<Value> StreamedObject::TakeTree() {
  if (json.empty()) return std::move(tree);
  const PlaceMap places(start);
  if (!yaml.empty()) {
    NODEFIT_ASSIGN_OR_RETURN(const Value value, ParseYamlExcerpt(yaml, places));
    return has_dash ? value.items().at(0) : value;
  }
  const absl::StatusOr<Value> value = ParseJson(json, {.places = true});
  if (!value.ok()) return places.Apply(value.status());
  return places.Apply(*value);
}

}  // namespace nodefit::doc
