#pragma once

#include <unistd.h>

#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "extender/serve/runtime.h"

namespace nodefit::cli {

// A line on standard error that rewrites itself, if that is a terminal.
class Progress {
 public:
  ~Progress() { Show(""); }

  // `options`, reporting to this object. They must not be used to read once it is gone.
  serve::Options ShownFor(serve::Options options) const {
    options.progress = [this](absl::string_view text) { Show(text); };
    return options;
  }

  // Wrapping is off while the text is written, since a second line could not be rewritten.
  void Show(absl::string_view text) const {
    if (terminal_)
      std::cerr << absl::StrCat("\r\x1b[K",
                                text.empty() ? "" : absl::StrCat("\x1b[?7l", text, "\x1b[?7h"));
  }

 private:
  bool terminal_ = isatty(STDERR_FILENO) != 0;
};

}  // namespace nodefit::cli
