#include "matcher/doc/yaml.h"

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "matcher/base/text.h"
#include "matcher/doc/json.h"
#include "yaml-cpp/eventhandler.h"
#include "yaml-cpp/exceptions.h"
#include "yaml-cpp/mark.h"
#include "yaml-cpp/parser.h"

namespace nodefit::doc {
namespace {

Place PlaceOf(const YAML::Mark& mark) {
  return {static_cast<uint32_t>(mark.line + 1), static_cast<uint32_t>(mark.column + 1)};
}

Value::Kind KindOfUnquoted(const std::string& text) {
  if (ParseYamlBool(text)) return Value::Kind::kBool;
  const bool starts_like_number =
      text.find_first_of("0123456789") < 3 && !absl::ascii_isalpha(text[0]);
  double real = 0;
  const bool number = starts_like_number && (Value(Value::Kind::kNumber, text).AsInteger() ||
                                             absl::SimpleAtod(text, &real));
  return number ? Value::Kind::kNumber : Value::Kind::kString;
}

// Builds Values from yaml-cpp's events. Its own tree shares aliased nodes and may hold cycles,
// which would leave every reader to bound its walk. Throws YAML::Exception to stop the parser.
class YamlTreeBuilder : public YAML::EventHandler {
 public:
  std::vector<Value> TakeDocuments() { return std::move(documents_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // On a stray ',' the parser consumes nothing and reports empty documents without end.
    if (mark.pos == document_start_) throw YAML::Exception(mark, "unexpected character");
    document_start_ = mark.pos;
    anchors_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Attach(Value(Value::Kind::kNull, {}, PlaceOf(mark)), anchor, mark);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    const Value::Kind kind = tag == "?" ? KindOfUnquoted(text) : Value::Kind::kString;
    Attach(Value(kind, text, PlaceOf(mark)), anchor, mark);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw YAML::Exception(mark, "this alias refers to itself");
    ChargeCopy(found->second, open_.size(), mark);
    Attach(found->second, YAML::NullAnchor, mark);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    Open(Value::Kind::kList, anchor, mark);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    Open(Value::Kind::kMap, anchor, mark);
  }
  void OnSequenceEnd() override { Close(); }
  void OnMapEnd() override { Close(); }

 private:
  struct OpenValue {
    Value value;
    YAML::anchor_t anchor;
    YAML::Mark mark;
    std::optional<Value> key;
    std::vector<Value> merged;  // The maps under `<<`, strongest first.
  };

  static void CheckDepth(size_t depth, const YAML::Mark& mark) {
    if (depth < kMaxDepth) return;
    throw YAML::Exception(mark,
                          absl::StrCat("nested deeper than the limit of ", kMaxDepth, " levels"));
  }

  void ChargeCopy(const Value& value, size_t depth, const YAML::Mark& mark) {
    CheckDepth(depth, mark);
    alias_bytes_ += sizeof(Value) + value.text().size() + value.key().size();
    if (alias_bytes_ > kMaxAliasBytes) {
      throw YAML::Exception(
          mark, absl::StrCat("aliases expand past the limit of ", kMaxAliasBytes >> 20, " MiB"));
    }
    for (const Value& child : value.is_map() ? value.members() : value.items()) {
      ChargeCopy(child, depth + 1, mark);
    }
  }

  void Open(Value::Kind kind, YAML::anchor_t anchor, const YAML::Mark& mark) {
    CheckDepth(open_.size(), mark);
    open_.push_back({Value(kind, {}, PlaceOf(mark)), anchor, mark});
  }

  void Close() {
    OpenValue done = std::move(open_.back());
    open_.pop_back();
    if (!done.merged.empty()) ApplyMerges(done);
    Attach(std::move(done.value), done.anchor, done.mark);
  }

  static void ApplyMerges(OpenValue& map) {
    std::set<std::string> keys;
    for (const Value& member : map.value.members()) keys.insert(member.key());
    for (const Value& source : map.merged) {
      if (!source.is_map()) throw YAML::Exception(map.mark, "'<<' takes a map or a list of maps");
      for (const Value& member : source.members()) {
        if (keys.insert(member.key()).second) {
          map.value.Add(member.key(), member, member.key_place());
        }
      }
    }
  }

  void Attach(Value value, YAML::anchor_t anchor, const YAML::Mark& mark) {
    if (anchor != YAML::NullAnchor) {
      ChargeCopy(value, open_.size(), mark);
      anchors_[anchor] = value;
    }
    if (open_.empty()) {
      if (!value.is_null()) documents_.push_back(std::move(value));
      return;
    }
    OpenValue& parent = open_.back();
    if (parent.value.is_list()) {
      parent.value.Append(std::move(value));
      return;
    }
    if (!parent.key) {
      if (!value.is_scalar()) {
        throw YAML::Exception(mark, absl::StrCat("a key must be text, not ", value.KindName()));
      }
      parent.key = std::move(value);
      return;
    }
    if (parent.key->text() != "<<") {
      parent.value.Add(parent.key->text(), std::move(value), parent.key->place());
    } else if (value.is_list()) {
      parent.merged.insert(parent.merged.end(), value.items().begin(), value.items().end());
    } else {
      parent.merged.push_back(std::move(value));
    }
    parent.key.reset();
  }

  std::vector<Value> documents_;
  std::vector<OpenValue> open_;
  std::map<YAML::anchor_t, Value> anchors_;
  size_t alias_bytes_ = 0;
  int document_start_ = -1;
};

// Names a slip that is hard to see, if the lines up to `last_line` have one.
std::string HintAt(absl::string_view text, uint32_t last_line) {
  std::string hint;
  uint32_t number = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    if (++number > last_line) break;
    const absl::string_view indent = line.substr(0, line.find_first_not_of(" \t"));
    const char* slip = nullptr;
    if (absl::StrContains(indent, '\t') && indent != line) slip = "is indented with a tab";
    if (absl::StrContains(line, "\xC2\xA0")) slip = "has a no-break space";
    if (absl::StartsWith(line, "```")) slip = "is a Markdown fence";
    if (absl::StartsWith(line.substr(indent.size()), "//")) slip = "is a // comment; use #";
    if (slip != nullptr) hint = absl::StrCat(" (line ", number, " ", slip, ")");
  }
  return hint;
}

}  // namespace

absl::StatusOr<std::vector<Value>> ParseYaml(absl::string_view text) {
  // yaml-cpp keeps a lone CR as content, and takes a quote that is still open at the end of the
  // input for closed if a newline comes last. A closing marker makes the latter an error.
  std::istringstream input(absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}}) +
                           (text.empty() || text.back() == '\n' ? "...\n" : "\n...\n"));
  YamlTreeBuilder builder;
  try {
    YAML::Parser parser(input);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    const Place place = PlaceOf(error.mark);
    const std::string cause =
        error.msg == YAML::ErrorMsg::DOC_IN_SCALAR ? "a quote is never closed" : error.msg;
    return absl::InvalidArgumentError(absl::StrCat(place.line, ":", place.column,
                                                   ": invalid YAML: ", Printable(cause),
                                                   HintAt(text, place.line)));
  }
  return builder.TakeDocuments();
}

}  // namespace nodefit::doc
