#include "matcher/doc/json_cursor.h"

#include "absl/strings/match.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/json_scan.h"
#include "matcher/doc/json_skip.h"

namespace nodefit::doc {

char JsonCursor::Peek() {
  for (; offset_ < text_.size(); ++offset_) {
    const char byte = text_[offset_];
    if (byte != ' ' && byte != '\n' && byte != '\r' && byte != '\t') return byte;
  }
  return 0;
}

bool JsonCursor::Consume(absl::string_view token) {
  if (Peek() != token[0]) return false;
  if (token.size() > 1 && !absl::StartsWith(text_.substr(offset_), token)) return false;
  offset_ += token.size();
  return true;
}

absl::Status JsonCursor::ExpectEnd() {
  Peek();
  return offset_ == text_.size() ? absl::OkStatus() : Error("text after the value");
}

absl::Status JsonCursor::ReadObject(absl::FunctionRef<absl::Status(absl::string_view key)> read) {
  if (Consume("null")) return absl::OkStatus();
  if (!Consume("{")) return Error("expected an object");
  if (Consume("}")) return absl::OkStatus();
  std::string decoded;
  do {
    NODEFIT_ASSIGN_OR_RETURN(const absl::string_view key, ReadString(decoded));
    if (!Consume(":")) return Error("expected ':' after a key");
    NODEFIT_RETURN_IF_ERROR(read(key));
  } while (Consume(","));
  return Consume("}") ? absl::OkStatus() : Error("expected ',' or '}'");
}

absl::Status JsonCursor::ReadArray(absl::FunctionRef<absl::Status()> read) {
  if (Consume("null")) return absl::OkStatus();
  if (!Consume("[")) return Error("expected an array");
  if (Consume("]")) return absl::OkStatus();
  do {
    NODEFIT_RETURN_IF_ERROR(read());
  } while (Consume(","));
  return Consume("]") ? absl::OkStatus() : Error("expected ',' or ']'");
}

absl::StatusOr<absl::string_view> JsonCursor::ReadString(std::string& decoded) {
  if (Peek() != '"') return Error("expected a string");
  const char* start = text_.data() + offset_ + 1;
  const char* stop = FindStringStop(start, text_.end());
  if (stop != text_.end() && *stop == '"') {
    offset_ = stop + 1 - text_.data();
    return absl::string_view(start, stop - start);
  }
  NODEFIT_ASSIGN_OR_RETURN(const Value value, ReadValue());
  decoded = value.text();
  return absl::string_view(decoded);
}

absl::StatusOr<Value> JsonCursor::ReadValue(const JsonOptions& options) {
  return ParseJsonAt(text_, offset_, options);
}

absl::StatusOr<Value> JsonCursor::ReadSelected(const Selection& wanted, Rest rest) {
  Value object;
  NODEFIT_RETURN_IF_ERROR(ReadMembers(wanted, rest, object));
  return object;
}

absl::Status JsonCursor::PassOver(Rest rest) {
  return rest == Rest::kChecked ? Skip() : ReadUnchecked().status();
}

absl::Status JsonCursor::ReadMembers(const Selection& wanted, Rest rest, Value& object) {
  object = Value::Map();
  return ReadObject([&](absl::string_view key) -> absl::Status {
    const Selection* below = wanted.Find(key);
    if (below == nullptr) return PassOver(rest);
    Value member;
    NODEFIT_RETURN_IF_ERROR(ReadWanted(*below, rest, member));
    object.Add(std::string(key), std::move(member));
    return absl::OkStatus();
  });
}

// Leaves `value` null if nothing in it is wanted.
absl::Status JsonCursor::ReadWanted(const Selection& wanted, Rest rest, Value& value) {
  const char first = Peek();
  if (wanted.is_conditional()) {
    const size_t start = offset_;
    NODEFIT_RETURN_IF_ERROR(PassOver(rest));
    if (const absl::string_view json = text_.substr(start, offset_ - start);
        !wanted.MayOccurIn(json)) {
      if (wanted.wants_json() && (first == '{' || first == '[')) value = Value::String(json);
      return absl::OkStatus();
    }
    offset_ = start;
  }
  if (wanted.whole() && first == '"') {
    std::string decoded;
    NODEFIT_ASSIGN_OR_RETURN(const absl::string_view text, ReadString(decoded));
    value = Value::String(text);
    return absl::OkStatus();
  }
  if (wanted.whole()) {
    NODEFIT_ASSIGN_OR_RETURN(value, ReadValue());
    return absl::OkStatus();
  }
  if (first != '[') return first == '{' ? ReadMembers(wanted, rest, value) : PassOver(rest);
  value = Value::List();
  return ReadArray([&]() -> absl::Status {
    Value item;
    NODEFIT_RETURN_IF_ERROR(Peek() == '{' ? ReadMembers(wanted, rest, item) : PassOver(rest));
    value.Append(std::move(item));
    return absl::OkStatus();
  });
}

absl::Status JsonCursor::Skip() {
  Peek();
  const std::optional<size_t> length = CompactJsonLength(text_.substr(offset_));
  if (!length) return SkipJsonAt(text_, offset_);
  offset_ += *length;
  return absl::OkStatus();
}

absl::StatusOr<absl::string_view> JsonCursor::ReadUnchecked() {
  const char first = Peek();
  const size_t start = offset_;
  if (first == '{' || first == '[') {
    const size_t length = BracketScanner().Scan(text_.substr(start));
    if (length == BracketScanner::kUnfinished) return Error("this bracket is never closed");
    offset_ += length;
  } else if (first == '"') {
    std::string decoded;
    NODEFIT_RETURN_IF_ERROR(ReadString(decoded).status());
  } else {
    NODEFIT_RETURN_IF_ERROR(Skip());
  }
  return text_.substr(start, offset_ - start);
}

}  // namespace nodefit::doc
