#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace nodefit::matcher::tmpl {

struct Token {
  enum class Kind : uint8_t {
    kText,      // Outside of actions, already trimmed.
    kOpen,      // {{
    kClose,     // }}
    kWord,      // A keyword or a function.
    kField,     // Without its dot.
    kDot,       // A dot that stands alone.
    kVariable,  // With its $.
    kString,    // Unquoted.
    kNumber,
    kSymbol,  // One of | ( ) , = :=
    kEnd,
  };

  Kind kind;
  std::string text;
  int line = 0;
  bool follows_space = false;
};

// The tokens of a template, without comments; the last is kEnd.
absl::StatusOr<std::vector<Token>> Tokenize(absl::string_view source);

// InvalidArgument, reading "line LINE: cause".
absl::Status ErrorInLine(int line, absl::string_view cause);

}  // namespace nodefit::matcher::tmpl
