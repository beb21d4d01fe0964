#include "matcher/doc/yaml.h"

#include <algorithm>
#include <istream>
#include <streambuf>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/yaml_tree.h"
#include "yaml-cpp/parser.h"

namespace nodefit::doc {
namespace {

// Names a slip that is hard to see, if the lines up to `last_line` have one. `text` starts
// after line `number`.
std::string HintAt(absl::string_view text, uint32_t number, uint32_t last_line,
                   const PlaceMap& places) {
  std::string hint;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    if (++number > last_line) break;
    const absl::string_view indent = line.substr(0, line.find_first_not_of(" \t"));
    const char* slip = nullptr;
    if (absl::StrContains(indent, '\t') && indent != line) slip = "is indented with a tab";
    if (absl::StrContains(line, "\xC2\xA0")) slip = "has a no-break space";
    if (absl::StartsWith(line, "```")) slip = "is a Markdown fence";
    if (absl::StartsWith(line.substr(indent.size()), "//")) slip = "is a // comment; use #";
    if (slip == nullptr) continue;
    const Place line_end = places.Apply(Place{number, static_cast<uint32_t>(line.size() + 1)});
    hint = absl::StrCat(" (line ", line_end.line, " ", slip, ")");
  }
  return hint;
}

// Gives yaml-cpp a source's text, mended in two ways. yaml-cpp keeps a lone CR as content, so all
// line ends become LF. It also takes a quote that is still open at the end of the input for closed
// if a newline comes last, so a closing marker is added, which makes that an error.
class YamlFeed : public std::streambuf {
 public:
  YamlFeed(const YamlSource& source, const YamlTreeBuilder& builder)
      : source_(source), builder_(builder) {
    Append(source.start);
  }

  std::string Hint(uint32_t last_line) const {
    return HintAt(text_, dropped_lines_, last_line, source_.places);
  }

 private:
  // So much of the text that has been given is kept, for Hint().
  static constexpr size_t kKeptBytes = size_t{64} << 10;
  static constexpr size_t kLeastBytesAtOnce = 4096;

  int_type underflow() override {
    CheckProgress();
    DropOldText();
    const size_t start = given_;
    while (!ended_ && text_.size() - start < kLeastBytesAtOnce) {
      const absl::string_view piece = source_.next ? source_.next() : "";
      ended_ = piece.empty();
      Append(piece);
      if (ended_) text_ += text_.empty() || text_.back() == '\n' ? "...\n" : "\n...\n";
    }
    given_ = text_.size();
    bytes_without_value_ += given_ - start;
    setg(text_.data(), text_.data() + start, text_.data() + given_);
    return start == given_ ? traits_type::eof() : traits_type::to_int_type(text_[start]);
  }

  void Append(absl::string_view piece) {
    for (const char byte : piece) {
      if (byte != '\n' || !after_return_) text_ += byte == '\r' ? '\n' : byte;
      after_return_ = byte == '\r';
    }
  }

  void DropOldText() {
    if (ended_ || given_ < 2 * kKeptBytes) return;
    const size_t dropped = given_ - kKeptBytes;
    dropped_lines_ += std::count(text_.data(), text_.data() + dropped, '\n');
    text_.erase(0, dropped);
    given_ -= dropped;
  }

  void CheckProgress() {
    const YAML::Mark& latest = builder_.latest();
    if (std::exchange(latest_position_, latest.pos) != latest.pos) bytes_without_value_ = 0;
    if (!source_.next || bytes_without_value_ <= source_.max_value_bytes) return;
    throw YAML::Exception(
        latest, absl::StrCat("the next value does not end within the limit of ",
                             source_.max_value_bytes >> 20, " MiB; is a quote or bracket open?"));
  }

  const YamlSource& source_;
  const YamlTreeBuilder& builder_;
  std::string text_;
  size_t given_ = 0;  // How much of `text_` the parser has been given.
  uint32_t dropped_lines_ = 0;
  bool after_return_ = false;
  bool ended_ = false;
  int latest_position_ = 0;
  size_t bytes_without_value_ = 0;
};

// A source without `next` is all in `start`.
absl::Status RunYamlParser(const YamlSource& source, YamlTreeBuilder& builder) {
  YamlFeed feed(source, builder);
  std::istream input(&feed);
  try {
    YAML::Parser parser(input);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    const Place place = source.places.Apply(PlaceOfMark(error.mark));
    const std::string cause =
        error.msg == YAML::ErrorMsg::DOC_IN_SCALAR ? "a quote is never closed" : error.msg;
    return absl::InvalidArgumentError(absl::StrCat(place.line, ":", place.column,
                                                   ": invalid YAML: ", Printable(cause),
                                                   feed.Hint(PlaceOfMark(error.mark).line)));
  }
  return absl::OkStatus();
}

}  // namespace

Value::Kind KindOfUnquoted(const std::string& text) {
  if (ParseYamlBool(text)) return Value::Kind::kBool;
  const bool starts_like_number =
      text.find_first_of("0123456789") < 3 && !absl::ascii_isalpha(text[0]);
  double real = 0;
  const bool number = starts_like_number && (Value(Value::Kind::kNumber, text).AsInteger() ||
                                             absl::SimpleAtod(text, &real));
  return number ? Value::Kind::kNumber : Value::Kind::kString;
}

absl::StatusOr<std::vector<Value>> ParseYaml(absl::string_view text) {
  const YamlSource source{.start = std::string(text)};
  YamlTreeBuilder builder(source.places);
  NODEFIT_RETURN_IF_ERROR(RunYamlParser(source, builder));
  return builder.TakeDocuments();
}

absl::StatusOr<Value> ParseYamlExcerpt(absl::string_view text, const PlaceMap& places) {
  const YamlSource source{.start = std::string(text), .places = places};
  YamlTreeBuilder builder(source.places);
  NODEFIT_RETURN_IF_ERROR(RunYamlParser(source, builder));
  std::vector<Value> documents = builder.TakeDocuments();
  if (documents.size() == 1 && !builder.has_seen_anchor()) return std::move(documents[0]);
  return places.Apply(absl::InvalidArgumentError("1:1: expected one document without anchors"));
}

absl::Status StreamYaml(const YamlSource& source, ObjectHandler& handler) {
  YamlTreeBuilder builder(source.places, &handler, source.has_stand_in);
  return RunYamlParser(source, builder);
}

}  // namespace nodefit::doc
