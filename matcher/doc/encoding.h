#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace nodefit::doc {

// Turns a file's bytes into UTF-8 without a byte-order mark. Takes UTF-8, and UTF-16 with or
// without its mark. Anything else is InvalidArgument, with the line.
absl::StatusOr<std::string> DecodeText(std::string bytes);

// Does the same to a file that arrives in pieces, which may end anywhere. Thread-compatible.
class TextDecoder {
 public:
  // Appends to `text` what can be decoded so far. After an error `text` ends at the fault, and the
  // message is what follows "line N " in that of DecodeText().
  absl::Status Decode(absl::string_view piece, bool is_last, std::string& text);

 private:
  enum class Encoding : uint8_t { kUnknown, kUtf8, kUtf16Little, kUtf16Big };

  absl::Status DecodeUtf8(bool is_last, std::string& text);
  absl::Status DecodeUtf16(bool is_last, std::string& text);

  Encoding encoding_ = Encoding::kUnknown;
  std::string pending_;  // Between calls, the start of a character.
  bool has_text_ = false;
};

}  // namespace nodefit::doc
