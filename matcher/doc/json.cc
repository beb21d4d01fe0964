#include "matcher/doc/json.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "matcher/base/status_macros.h"
#include "rapidjson/error/en.h"
#include "rapidjson/memorystream.h"
#include "rapidjson/reader.h"

namespace nodefit::doc {
namespace {

// Receives RapidJSON's events. It bounds the depth, which keeps the recursive parser safe, and
// builds a tree unless it is only checking.
class JsonTreeBuilder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, JsonTreeBuilder> {
 public:
  // With null `options`, nothing is kept.
  JsonTreeBuilder(absl::string_view text, const rapidjson::MemoryStream& stream,
                  const JsonOptions* options)
      : text_(text), stream_(stream), options_(options), token_end_(stream.Tell()) {
    if (options == nullptr) omitted_at_ = -1;
  }

  bool Null() { return Scalar(Value::Kind::kNull, ""); }
  bool Bool(bool value) { return Scalar(Value::Kind::kBool, value ? "true" : "false"); }
  bool RawNumber(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    return Scalar(Value::Kind::kNumber, {text, size});
  }
  bool String(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    return Scalar(Value::Kind::kString, {text, size});
  }
  bool Key(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    const Place place = TokenPlace();
    if (omitting()) return true;
    const absl::string_view key(text, size);
    if (std::find(options_->omit.begin(), options_->omit.end(), key) != options_->omit.end()) {
      omitted_at_ = depth_;
      return true;
    }
    open_.back().key.assign(text, size);
    open_.back().key_place = place;
    return true;
  }
  bool StartObject() { return Open(Value::Kind::kMap); }
  bool StartArray() { return Open(Value::Kind::kList); }
  bool EndObject(rapidjson::SizeType /*count*/) { return Close(); }
  bool EndArray(rapidjson::SizeType /*count*/) { return Close(); }

  Value TakeRoot() { return std::move(root_); }
  const absl::Status& refusal() const { return refusal_; }

 private:
  struct OpenValue {
    Value value;
    std::string key;
    Place key_place;
  };

  bool omitting() const { return omitted_at_.has_value(); }

  // Where the token that was just read began.
  Place TokenPlace() {
    if (options_ == nullptr || !options_->places) return {};
    const size_t start = std::min(text_.find_first_not_of(" \t\r\n,:", token_end_), text_.size());
    LineCount& count = options_->lines != nullptr ? *options_->lines : own_lines_;
    for (; count.offset < start; ++count.offset) {
      if (text_[count.offset] != '\n') continue;
      ++count.line;
      count.line_start = count.offset + 1;
    }
    token_end_ = stream_.Tell();
    return {count.line, static_cast<uint32_t>(start - count.line_start + 1)};
  }

  bool Scalar(Value::Kind kind, absl::string_view text) {
    const Place place = TokenPlace();
    return omitting() ? EndOmitted() : Attach(Value(kind, std::string(text), place));
  }

  bool Open(Value::Kind kind) {
    const Place place = TokenPlace();
    if (++depth_ > kMaxDepth) {
      refusal_ = absl::InvalidArgumentError(
          absl::StrCat("nested deeper than the limit of ", kMaxDepth, " levels"));
      return false;
    }
    if (!omitting()) open_.push_back({Value(kind, {}, place)});
    return true;
  }

  bool Close() {
    TokenPlace();
    --depth_;
    if (omitting()) return EndOmitted();
    Value done = std::move(open_.back().value);
    open_.pop_back();
    return Attach(std::move(done));
  }

  bool EndOmitted() {
    if (omitted_at_ == depth_) omitted_at_.reset();
    return true;
  }

  bool Attach(Value&& value) {
    if (++values_ > options_->max_values) {
      refusal_ = absl::ResourceExhaustedError(
          absl::StrCat("more than the limit of ", options_->max_values, " values"));
      return false;
    }
    if (open_.empty()) {
      root_ = std::move(value);
    } else if (OpenValue& parent = open_.back(); parent.value.is_list()) {
      parent.value.Append(std::move(value));
    } else {
      parent.value.Add(std::move(parent.key), std::move(value), parent.key_place);
    }
    return true;
  }

  absl::string_view text_;
  const rapidjson::MemoryStream& stream_;
  const JsonOptions* options_;
  std::vector<OpenValue> open_;
  Value root_;
  int depth_ = 0;
  std::optional<int> omitted_at_;  // The depth of the member that is being left out.
  size_t values_ = 0;
  size_t token_end_;
  LineCount own_lines_;
  absl::Status refusal_;
};

absl::StatusOr<Value> ReadJson(absl::string_view text, size_t& offset, const JsonOptions* options) {
  rapidjson::MemoryStream stream(text.data(), text.size());
  stream.src_ += offset;
  JsonTreeBuilder builder(text, stream, options);
  rapidjson::Reader reader;
  constexpr unsigned kFlags =
      rapidjson::kParseStopWhenDoneFlag | rapidjson::kParseNumbersAsStringsFlag;
  const rapidjson::ParseResult result = reader.Parse<kFlags>(stream, builder);
  if (result.IsError()) {
    if (!builder.refusal().ok()) {
      return absl::Status(
          builder.refusal().code(),
          JsonErrorAt(text, result.Offset(), builder.refusal().message()).message());
    }
    if (result.Code() == rapidjson::kParseErrorDocumentEmpty) {
      return JsonErrorAt(text, result.Offset(), "the text ends where a value should be");
    }
    return JsonErrorAt(text, result.Offset(), rapidjson::GetParseError_En(result.Code()));
  }
  offset = stream.Tell();
  return builder.TakeRoot();
}

}  // namespace

absl::Status JsonErrorAt(absl::string_view text, size_t offset, absl::string_view cause) {
  const absl::string_view before = text.substr(0, offset);
  const size_t line_start = before.rfind('\n') + 1;
  return absl::InvalidArgumentError(absl::StrCat(1 + std::count(before.begin(), before.end(), '\n'),
                                                 ":", before.size() - line_start + 1,
                                                 ": invalid JSON: ", cause));
}

absl::StatusOr<Value> ParseJsonAt(absl::string_view text, size_t& offset,
                                  const JsonOptions& options) {
  return ReadJson(text, offset, &options);
}

absl::Status SkipJsonAt(absl::string_view text, size_t& offset) {
  return ReadJson(text, offset, nullptr).status();
}

absl::StatusOr<Value> ParseJson(absl::string_view text, const JsonOptions& options) {
  size_t offset = 0;
  NODEFIT_ASSIGN_OR_RETURN(Value value, ParseJsonAt(text, offset, options));
  offset = text.find_first_not_of(" \t\r\n", offset);
  if (offset != absl::string_view::npos) return JsonErrorAt(text, offset, "text after the value");
  return value;
}

}  // namespace nodefit::doc
