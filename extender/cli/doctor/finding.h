#pragma once

#include <string>

namespace nodefit::doctor {

struct Finding {
  enum class Level { kOk, kUnknown, kWarning, kFailure };

  std::string check;
  Level level = Level::kOk;
  std::string summary;
  // Given unless the level is kOk.
  std::string lost;
  std::string remedy;
};

}  // namespace nodefit::doctor
