#include "matcher/doc/documents.h"

#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/encoding.h"
#include "matcher/doc/json_cursor.h"
#include "matcher/doc/yaml.h"

namespace nodefit::doc {
namespace {

absl::StatusOr<std::vector<Value>> ParseJsonSequence(absl::string_view text) {
  std::vector<Value> documents;
  JsonCursor cursor(text);
  LineCount lines;
  while (cursor.Peek() != 0) {
    NODEFIT_ASSIGN_OR_RETURN(documents.emplace_back(),
                             cursor.ReadValue({.places = true, .lines = &lines}));
  }
  return documents;
}

absl::StatusOr<std::vector<Value>> ParseEitherSyntax(absl::string_view text) {
  const char first = JsonCursor(text).Peek();
  if (first != '{' && first != '[') return ParseYaml(text);
  absl::StatusOr<std::vector<Value>> json = ParseJsonSequence(text);
  if (json.ok()) return json;
  // YAML in flow style starts with a bracket too.
  absl::StatusOr<std::vector<Value>> yaml = ParseYaml(text);
  return yaml.ok() ? std::move(yaml) : std::move(json);
}

}  // namespace

absl::StatusOr<std::vector<Value>> ParseDocuments(std::string bytes, absl::string_view source) {
  const absl::StatusOr<std::string> text = DecodeText(std::move(bytes));
  if (!text.ok()) return WithContext(source, text.status());
  absl::StatusOr<std::vector<Value>> documents = ParseEitherSyntax(*text);
  if (documents.ok()) return documents;
  return absl::InvalidArgumentError(absl::StrCat(source, ":", documents.status().message()));
}

absl::StatusOr<std::vector<Value>> ParseObjects(std::string bytes, absl::string_view source) {
  NODEFIT_ASSIGN_OR_RETURN(std::vector<Value> documents, ParseDocuments(std::move(bytes), source));
  std::vector<Value> objects;
  for (Value& document : documents) {
    absl::string_view item_kind = document["kind"].text();
    if (!document.is_list() && !absl::ConsumeSuffix(&item_kind, "List")) {
      objects.push_back(std::move(document));
      continue;
    }
    for (const Value& item : (document.is_list() ? document : document["items"]).items()) {
      Value& object = objects.emplace_back(item);
      // The API server leaves `kind` out of the items of a NodeList.
      if (object.is_map() && object["kind"].is_null()) object.SetText("kind", item_kind);
    }
  }
  return objects;
}

absl::StatusOr<Value> ParseDocument(std::string bytes, absl::string_view source) {
  NODEFIT_ASSIGN_OR_RETURN(std::vector<Value> documents, ParseDocuments(std::move(bytes), source));
  if (documents.empty()) return ErrorAt(source, {}, "the file is empty");
  if (documents.size() > 1) {
    return ErrorAt(source, documents[1].place(), "a second document starts here; expected one");
  }
  return std::move(documents[0]);
}

std::string Locate(absl::string_view source, Place place) {
  if (place.line == 0) return std::string(source);
  return absl::StrCat(source, ":", place.line, ":", place.column);
}

absl::Status ErrorAt(absl::string_view source, Place place, absl::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat(Locate(source, place), ": ", cause));
}

absl::Status WithContext(absl::string_view context, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(context, ": ", status.message())};
}

}  // namespace nodefit::doc
