#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "matcher/elf/cpu_level.h"

namespace nodefit::matcher {

// The settings that Go's linker records in a program. Go's runtime checks the CPU against them when
// it starts, so they are hard evidence.
struct GoBuild {
  std::string version;  // Such as "go1.25.1".
  std::string goamd64;  // Such as "v3", or empty.
  std::string goarm64;  // Such as "v8.2" or "v8.0,lse", or empty.

  // The level that `goamd64` names; kBaseline if it names none.
  CpuLevel Level() const;
  // Whether `goarm64` lets the compiler use the atomic instructions of Armv8.1.
  bool NeedsArm64Atomics() const;
};

inline constexpr absl::string_view kGoBuildInfoMagic = "\xff Go buildinf:";

// Parses the build info at the start of `bytes`. Gives nothing for the format of Go 1.17 and
// earlier, which had none of these settings.
absl::StatusOr<std::optional<GoBuild>> ParseGoBuildInfo(absl::string_view bytes);

}  // namespace nodefit::matcher
