#include "extender/cli/commands/output.h"

#include <unistd.h>

#include <iostream>
#include <utility>

#include "extender/io/system/files.h"

namespace nodefit::cli {

Flag Output::AsFlag(std::vector<std::string> formats) {
  format_ = formats[0];
  return {"-o,--output", &format_, "FORMAT", "How to print the result", false, std::move(formats)};
}

std::unique_ptr<doc::Writer> Output::NewWriter() const {
  return format_ == "yaml" ? doc::Writer::Yaml(std::cout) : doc::Writer::Json(std::cout);
}

reports::Palette TerminalPalette() {
  return {isatty(STDOUT_FILENO) != 0 && Environment("NO_COLOR").empty() &&
          Environment("TERM") != "dumb"};
}

}  // namespace nodefit::cli
