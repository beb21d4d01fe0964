#pragma once

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace nodefit::reports {

// Colours a report's verdicts for a terminal. Colour never says what the words do not.
struct Palette {
  std::string Good(absl::string_view text) const { return Paint("32", text); }
  std::string Doubtful(absl::string_view text) const { return Paint("33", text); }
  std::string Bad(absl::string_view text) const { return Paint("31", text); }
  std::string Verdict(bool good, absl::string_view text) const {
    return good ? Good(text) : Bad(text);
  }

  std::string Paint(const char* code, absl::string_view text) const {
    return enabled ? absl::StrCat("\x1b[", code, "m", text, "\x1b[0m") : std::string(text);
  }

  bool enabled = false;
};

}  // namespace nodefit::reports
