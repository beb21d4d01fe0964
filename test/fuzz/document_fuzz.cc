// Text decoding, YAML, JSON, and the scanner and cursor against the JSON parser.

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "matcher/base/text.h"
#include "matcher/doc/block_yaml.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/encoding.h"
#include "matcher/doc/json.h"
#include "matcher/doc/json_cursor.h"
#include "matcher/doc/json_scan.h"
#include "matcher/doc/yaml.h"
#include "test/fuzz/fuzz.h"

namespace nodefit::fuzz {

void Try(absl::string_view input) {
  if (const auto objects = doc::ParseObjects(std::string(input), "input"); objects.ok()) {
    for (const doc::Value& object : *objects) {
      Expect(doc::ParseJson(doc::ToPrettyJson(object)).ok(), "what is written to be JSON");
    }
  }
  Expect(doc::DecodeText(Quoted(input)).ok(), "printable text to be UTF-8");
  if (std::string json;
      doc::DecodeText(std::string(input)).ok() && doc::BlockYamlToJson(input, json)) {
    const auto parsed = doc::ParseYaml(input);
    const absl::StatusOr<doc::Value> translated = doc::ParseJson(json);
    Expect(parsed.ok() && parsed->size() == 1 && translated.ok() &&
               doc::ToJson(parsed->front()) == doc::ToJson(*translated),
           "the translation of YAML to agree with the parser");
  }

  const absl::StatusOr<doc::Value> selected = doc::JsonCursor(input).ReadSelected({"kind", "a.b"});
  size_t end = 0;
  const absl::StatusOr<doc::Value> whole = doc::ParseJsonAt(input, end);
  if (!whole.ok() || input[0] != '{') return;
  Expect(doc::BracketScanner().Scan(input) == end, "the scanner to end where the parser does");
  Expect(selected.ok() && doc::ToJson((*selected)["kind"]) == doc::ToJson((*whole)["kind"]),
         "the cursor to agree with the parser");
}

}  // namespace nodefit::fuzz
