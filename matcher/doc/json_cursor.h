#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "matcher/doc/json.h"
#include "matcher/doc/selection.h"
#include "matcher/doc/value.h"

namespace nodefit::doc {

// Walks JSON text front to back, so that a caller parses only the parts that it needs.
// Errors read "LINE:COLUMN: cause". The text must outlive the cursor.
class JsonCursor {
 public:
  explicit JsonCursor(absl::string_view text) : text_(text) {}

  // The first byte of the next token, or 0 at the end.
  char Peek();
  // Consumes the next token if it is `token`.
  bool Consume(absl::string_view token);
  absl::Status ExpectEnd();
  absl::Status Error(absl::string_view cause) const { return JsonErrorAt(text_, offset_, cause); }

  // Read an object or array; null counts as an empty one. `read` must consume one value.
  absl::Status ReadObject(absl::FunctionRef<absl::Status(absl::string_view key)> read);
  absl::Status ReadArray(absl::FunctionRef<absl::Status()> read);

  // The result points into the text or, if the string has escapes, into `decoded`.
  absl::StatusOr<absl::string_view> ReadString(std::string& decoded);
  absl::StatusOr<Value> ReadValue(const JsonOptions& options = {});
  // How ReadSelected() passes over what it does not keep: by ReadUnchecked() or by Skip().
  enum class Rest : uint8_t { kUnchecked, kChecked };
  // Reads an object, keeping only what is `wanted`.
  absl::StatusOr<Value> ReadSelected(const Selection& wanted, Rest rest = Rest::kUnchecked);

  // Checks the next value and moves past it.
  absl::Status Skip();
  // Returns the next value's bytes. Faster than Skip(), but an object or array is
  // checked only for matching brackets.
  absl::StatusOr<absl::string_view> ReadUnchecked();

  absl::string_view text() const { return text_; }
  size_t offset() const { return offset_; }
  void Seek(size_t offset) { offset_ = offset; }

 private:
  absl::Status PassOver(Rest rest);
  absl::Status ReadMembers(const Selection& wanted, Rest rest, Value& object);
  absl::Status ReadWanted(const Selection& wanted, Rest rest, Value& value);

  absl::string_view text_;
  size_t offset_ = 0;
};

}  // namespace nodefit::doc
