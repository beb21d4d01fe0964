#pragma once

// How commands print their results.

#include <memory>
#include <string>
#include <vector>

#include "extender/cli/commands/command.h"
#include "extender/cli/reports/palette.h"
#include "matcher/doc/writer.h"

namespace nodefit::cli {

// The flag -o and what follows from it.
class Output {
 public:
  // The first of `formats` is the default.
  Flag AsFlag(std::vector<std::string> formats = {"table", "json", "yaml"});

  const std::string& format() const { return format_; }
  // Whether the result is for a program, in JSON or YAML.
  bool is_data() const { return format_ == "json" || format_ == "yaml"; }

  // These write to standard output, in YAML if that was asked for and otherwise in JSON.
  std::unique_ptr<doc::Writer> NewWriter() const;
  void Print(const doc::Value& value) const { NewWriter()->Write(value); }

 private:
  std::string format_;
};

// It has colours if standard output is a terminal, unless NO_COLOR is set.
reports::Palette TerminalPalette();

}  // namespace nodefit::cli
