// Each document, and each item of a list, is cut out of the text and read in the first of these
// ways that works:
//
// 1. As JSON, which is only checked. Block YAML is translated to JSON for this.
// 2. By the YAML parser, alone.
// 3. By the YAML parser, with all the rest of its document. This is for anchors, which later items
//    may refer to, for layouts that are not cut here, and for faults.
//
// JSON is cut where its parser stops, and YAML by indentation or brackets. A YAML cut that is
// wrong leaves a quote or bracket open, so that the excerpt does not parse and step 3 follows.
//
// What follows a list's items is parsed together with the text before them, the list's *head*, and
// one stand-in for the items that have been handed over.

#include "matcher/doc/object_stream.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/block_yaml.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/json_cursor.h"
#include "matcher/doc/json_scan.h"
#include "matcher/doc/place_map.h"
#include "matcher/doc/yaml.h"

namespace nodefit::doc {
namespace {

constexpr size_t kMaxJsonObjectBytes = size_t{4} << 30;
// The YAML parser keeps every token of a flow collection until it closes, at about 20 times the
// size of its text. Kubernetes stores no object above 1.5 MiB.
constexpr size_t kMaxFlowValueBytes = size_t{2} << 20;
constexpr size_t kMaxBlockValueBytes = size_t{16} << 20;

constexpr absl::string_view kBlanks = " \t\r\n";

// Whether the line starts or ends a YAML document.
bool IsDocumentMarker(absl::string_view line) {
  return (absl::StartsWith(line, "---") || absl::StartsWith(line, "...")) &&
         (line.size() == 3 || absl::StrContains(kBlanks, line[3]));
}

bool IsOpeningBracket(char byte) { return byte == '{' || byte == '['; }

// Moves past a JSON document, or only past the bracket that opens its items, and says which.
absl::StatusOr<bool> SkipToItems(JsonCursor& cursor) {
  if (cursor.Consume("[")) return true;
  cursor.Consume("{");
  if (cursor.Consume("}")) return false;
  std::string decoded;
  do {
    NODEFIT_ASSIGN_OR_RETURN(const absl::string_view key, cursor.ReadString(decoded));
    if (!cursor.Consume(":")) return cursor.Error("expected ':' after a key");
    if (key == "items" && cursor.Consume("[")) return true;
    NODEFIT_RETURN_IF_ERROR(cursor.Skip());
  } while (cursor.Consume(","));
  if (cursor.Consume("}")) return false;
  return cursor.Error("expected ',' or '}'");
}

class ObjectStream {
 public:
  ObjectStream(TextInput& input, ObjectHandler& handler, const StreamTuning& tuning)
      : input_(input), handler_(handler), tuning_(tuning) {}

  absl::Status ReadAll() {
    while (const std::optional<char> first = SkipToDocument()) {
      NODEFIT_RETURN_IF_ERROR(IsOpeningBracket(*first) ? ReadJsonDocument() : ReadYamlDocument());
    }
    return absl::OkStatus();
  }

 private:
  // The part of the present document that has been consumed.
  struct Consumed {
    Place start;
    std::string head;
    std::string stand_in;  // Empty if no item has been handed over.
  };

  // The offset of the first byte from `from` on that is not in `bytes`, or that of the file's end.
  size_t SkipAny(absl::string_view bytes, size_t from) {
    while (input_.Want(from + 1) && absl::StrContains(bytes, input_.text()[from])) ++from;
    return from;
  }

  // Consumes blank lines, comments and document markers. Returns the first character of the next
  // document, of which it leaves the indentation unless that is JSON's.
  std::optional<char> SkipToDocument() {
    while (true) {
      size_t at = SkipAny(" \t", 0);
      input_.Want(4);
      if (input_.place().column == 1 && IsDocumentMarker(input_.text())) {
        after_yaml_ = true;
        at = SkipAny(" \t", 3);
      }
      if (!input_.Want(at + 1)) return std::nullopt;
      const char first = input_.text()[at];
      if (first != '#' && first != '\r' && first != '\n') {
        if (IsOpeningBracket(first)) input_.Consume(at);
        return first;
      }
      while (input_.Want(at + 1) && !absl::StrContains("\r\n", input_.text()[at])) ++at;
      input_.Consume(std::min(at + 1, input_.text().size()));
    }
  }

  // Calls `parse` on ever more of the text, until it succeeds or more text leaves its error as it
  // was. An error that is only due to the end of the window names that end, and so changes.
  absl::Status WithEnoughText(absl::FunctionRef<absl::Status(absl::string_view)> parse) {
    input_.Want(tuning_.lookahead_bytes);
    for (absl::Status earlier;;) {
      absl::Status status = parse(input_.text());
      const size_t held = input_.text().size();
      if (status.ok() || status == earlier) return status;
      if (held >= kMaxJsonObjectBytes) {
        return absl::ResourceExhaustedError(absl::StrCat(
            "1:1: an object is larger than the limit of ", kMaxJsonObjectBytes >> 30, " GiB"));
      }
      input_.Want(std::min(2 * held + 64, kMaxJsonObjectBytes));
      if (input_.text().size() == held) return status;
      earlier = std::move(status);
    }
  }

  absl::Status ReadJsonDocument() {
    Consumed consumed{.start = input_.place()};
    size_t length = 0;
    bool has_items = false;
    const absl::Status scanned = WithEnoughText([&](absl::string_view text) -> absl::Status {
      JsonCursor cursor(text);
      NODEFIT_ASSIGN_OR_RETURN(has_items, SkipToItems(cursor));
      length = cursor.offset();
      return absl::OkStatus();
    });
    if (!scanned.ok()) {
      std::optional<Value> document = TakeFlowYaml(0);
      if (!document) return FinishJsonDocument(consumed);
      handler_.OnDocument(StreamedObject::Of(*std::move(document)));
      return absl::OkStatus();
    }
    const absl::string_view text = input_.text().substr(0, length);
    input_.Consume(length);
    if (!has_items) {
      handler_.OnDocument({.start = consumed.start, .json = text});
      return absl::OkStatus();
    }
    consumed.head = std::string(text);
    const absl::StatusOr<Value> head = ParseJson(consumed.head + (text[0] == '[' ? "]" : "]}"));
    if (!head.ok()) return PlaceMap(consumed.start).Apply(head.status());
    handler_.BeginItems(*head);
    while (TakeJsonItem(/*is_first=*/consumed.stand_in.empty())) consumed.stand_in = "{}";
    return FinishJsonDocument(consumed);
  }

  // Consumes nothing if it returns false.
  bool TakeJsonItem(bool is_first) {
    size_t start = SkipAny(kBlanks, 0);
    if (!is_first) {
      if (input_.text().substr(start, 1) != ",") return false;
      start = SkipAny(kBlanks, start + 1);
    }
    if (input_.text().substr(start, 1) == "]") return false;
    size_t end = 0;
    const absl::Status skipped = WithEnoughText([&](absl::string_view text) {
      NODEFIT_RETURN_IF_ERROR(SkipJsonAt(text, end = start));
      // A scalar may go on beyond the window, or as YAML.
      JsonCursor cursor(text);
      cursor.Seek(end);
      const bool is_whole = text[start] == '{' || cursor.Peek() == ',' || cursor.Peek() == ']';
      return is_whole ? absl::OkStatus() : cursor.Error("expected ',' or ']'");
    });
    if (!skipped.ok()) {
      std::optional<Value> item = TakeFlowYaml(start);
      if (!item) return false;
      handler_.OnItem(StreamedObject::Of(*std::move(item)));
      return true;
    }
    input_.Consume(start);
    handler_.OnItem({.start = input_.place(), .json = input_.text().substr(0, end - start)});
    input_.Consume(end - start);
    return true;
  }

  // Reads the map at offset `start` as YAML, alone. Consumes nothing if it fails.
  std::optional<Value> TakeFlowYaml(size_t start) {
    input_.Want(start + tuning_.excerpt_bytes);
    absl::string_view text = input_.text().substr(start, tuning_.excerpt_bytes);
    if (!absl::StartsWith(text, "{")) return std::nullopt;
    const size_t length = BracketScanner().Scan(text);
    if (length == BracketScanner::kUnfinished) return std::nullopt;
    text = text.substr(0, length);
    // A comment could hide the bracket that seems to close the map.
    if (absl::StrContains(text, '#')) return std::nullopt;
    const PlaceMap places(PlaceAfter(input_.place(), input_.text().substr(0, start)));
    absl::StatusOr<Value> value = ParseYamlExcerpt(text, places);
    if (!value.ok()) return std::nullopt;
    input_.Consume(start + length);
    return *std::move(value);
  }

  absl::Status FinishJsonDocument(const Consumed& consumed) {
    const size_t next = SkipAny(kBlanks, 0);
    const bool items_end = input_.text().substr(next, 1) == "]";
    const std::string before = consumed.head + (items_end ? "" : consumed.stand_in);
    PlaceMap places(consumed.start);
    places.Add(before, input_.place());

    std::string text;
    size_t end = 0;
    const absl::Status fault = WithEnoughText([&](absl::string_view rest) {
      text = absl::StrCat(before, rest);
      return SkipJsonAt(text, end = 0);
    });
    if (fault.ok()) {
      const absl::StatusOr<Value> document = ParseJson(text.substr(0, end), {.places = true});
      if (!document.ok()) return places.Apply(document.status());
      input_.Consume(end - before.size());
      handler_.OnDocument(StreamedObject::Of(places.Apply(*document)));
      return absl::OkStatus();
    }
    const bool at_end =
        absl::StartsWith(fault.message(), JsonErrorAt(text, text.size(), "").message());
    // YAML in flow style starts with a bracket too.
    const absl::Status as_yaml = FinishAsYaml(consumed, /*in_flow_style=*/true);
    if (as_yaml.ok() || after_yaml_) return as_yaml;
    return absl::InvalidArgumentError(absl::StrCat(
        places.Apply(fault).message(), at_end ? " (the file ends here; is it cut short?)" : ""));
  }

  // The line at offset `start` with its line end, or empty at the file's end. Nothing if it ends
  // beyond the longest excerpt.
  std::optional<absl::string_view> LineAt(size_t start) {
    const size_t limit = tuning_.excerpt_bytes;
    const bool goes_on = input_.Want(limit + 1);
    const absl::string_view text = input_.text().substr(0, limit);
    const size_t end = text.find('\n', start);
    if (end != absl::string_view::npos) return text.substr(start, end + 1 - start);
    return goes_on ? std::nullopt : std::optional(text.substr(start));
  }

  absl::Status ReadYamlDocument() {
    after_yaml_ = true;
    Consumed consumed{.start = input_.place()};
    size_t end = 0;
    while (const std::optional<absl::string_view> line = LineAt(end)) {
      if (line->empty() || (end != 0 && IsDocumentMarker(*line))) {
        std::optional<StreamedObject> document = TakeBlockYaml(end, /*has_dash=*/false);
        if (!document) break;
        handler_.OnDocument(*std::move(document));
        return absl::OkStatus();
      }
      end += line->size();
      if (absl::StartsWith(*line, "items:") && absl::StripAsciiWhitespace(*line) == "items:") {
        ReadYamlItems(end, consumed);
        break;
      }
    }
    return FinishAsYaml(consumed, /*in_flow_style=*/false);
  }

  // Hands over as many items as can be read alone.
  void ReadYamlItems(size_t head_length, Consumed& consumed) {
    const absl::string_view text = input_.text().substr(0, head_length);
    const absl::StatusOr<Value> head = ParseYamlExcerpt(text, PlaceMap());
    if (!head.ok() || !head->is_map()) return;
    consumed.head = std::string(text);
    input_.Consume(head_length);
    handler_.BeginItems(*head);
    std::optional<size_t> indent;
    while (const std::optional<size_t> length = YamlItemLength(indent)) {
      std::optional<StreamedObject> item = TakeBlockYaml(*length, /*has_dash=*/true);
      if (!item) return;
      handler_.OnItem(*std::move(item));
      consumed.stand_in = std::string(*indent, ' ') + "- {}\n";
    }
  }

  // The length of the item that comes next, if one does. `indent` is that of the list's dashes,
  // which the first item sets.
  std::optional<size_t> YamlItemLength(std::optional<size_t>& indent) {
    bool begun = false;
    for (size_t end = 0;;) {
      const std::optional<absl::string_view> line = LineAt(end);
      if (!line) return std::nullopt;
      if (line->empty()) return begun ? std::optional(end) : std::nullopt;
      size_t spaces = 0;
      while (spaces < line->size() && (*line)[spaces] == ' ') ++spaces;
      const absl::string_view content = absl::StripLeadingAsciiWhitespace(line->substr(spaces));
      if (!content.empty() && content[0] != '#') {
        if (begun && spaces <= *indent) return end;
        if (!begun && (line->substr(spaces, 2) != "- " || spaces != indent.value_or(spaces))) {
          return std::nullopt;
        }
        if (!std::exchange(begun, true)) indent = spaces;
      }
      end += line->size();
    }
  }

  // Reads the next `length` bytes as YAML, alone. Consumes nothing if it fails.
  std::optional<StreamedObject> TakeBlockYaml(size_t length, bool has_dash) {
    const absl::string_view text = input_.text().substr(0, length);
    StreamedObject object;
    if (BlockYamlToJson(text, json_)) {
      absl::string_view json = json_;
      if (has_dash) json = json.substr(1, json.size() - 2);
      object = {.start = input_.place(), .json = json, .yaml = text, .has_dash = has_dash};
    } else {
      absl::StatusOr<Value> value = ParseYamlExcerpt(text, PlaceMap(input_.place()));
      if (!value.ok() || (has_dash && value->items().size() != 1)) return std::nullopt;
      object = StreamedObject::Of(has_dash ? Value(value->items()[0]) : *std::move(value));
    }
    input_.Consume(length);
    return object;
  }

  // Gives the rest of the document to the YAML parser.
  absl::Status FinishAsYaml(const Consumed& consumed, bool in_flow_style) {
    // Behind a marker a bracket cannot open a key. Elsewhere the parser would look for the colon
    // of that key, and read the whole document before it reported any of it.
    const absl::string_view marker = in_flow_style ? "--- " : "";
    std::string before = absl::StrCat(marker, consumed.head, consumed.stand_in);
    PlaceMap places;
    places.Add(marker, consumed.start);
    places.Add(before, input_.place());

    bool may_end = !in_flow_style && !before.empty();
    const auto next_line = [&]() -> absl::string_view {
      constexpr size_t kLongestPiece = size_t{16} << 10;
      input_.Want(kLongestPiece);
      absl::string_view piece = input_.text().substr(0, kLongestPiece);
      if (may_end && IsDocumentMarker(piece)) return {};
      const size_t end = piece.find('\n');
      may_end = end != absl::string_view::npos;
      if (may_end) piece = piece.substr(0, end + 1);
      input_.Consume(piece.size());
      return piece;
    };
    return StreamYaml({.start = std::move(before),
                       .next = next_line,
                       .places = std::move(places),
                       .has_stand_in = !consumed.stand_in.empty(),
                       .max_value_bytes = in_flow_style ? kMaxFlowValueBytes : kMaxBlockValueBytes},
                      handler_);
  }

  TextInput& input_;
  ObjectHandler& handler_;
  StreamTuning tuning_;
  bool after_yaml_ = false;  // Whether the file has shown itself to be YAML.
  std::string json_;         // The latest translation of YAML.
};

}  // namespace

absl::Status StreamObjects(ByteReader read, absl::string_view source, ObjectHandler& handler,
                           const StreamTuning& tuning) {
  TextInput input(std::move(read));
  const absl::Status status = ObjectStream(input, handler, tuning).ReadAll();
  if (!input.status().ok()) return WithContext(source, input.status());
  if (status.ok()) return status;
  return absl::InvalidArgumentError(absl::StrCat(source, ":", status.message()));
}

}  // namespace nodefit::doc
