#include "matcher/elf/go_build.h"

#include <cstddef>
#include <cstdint>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "matcher/elf/byte_reader.h"
#include "matcher/elf/limits.h"

namespace nodefit::matcher {

CpuLevel GoBuild::Level() const {
  if (goamd64 == "v2") return CpuLevel::kV2;
  if (goamd64 == "v3") return CpuLevel::kV3;
  if (goamd64 == "v4") return CpuLevel::kV4;
  return CpuLevel::kBaseline;
}

bool GoBuild::NeedsArm64Atomics() const {
  if (absl::StartsWith(goarm64, "v8.0")) return absl::StrContains(goarm64, ",lse");
  return absl::StartsWith(goarm64, "v8.") || absl::StartsWith(goarm64, "v9.");
}

absl::StatusOr<std::optional<GoBuild>> ParseGoBuildInfo(absl::string_view bytes) {
  constexpr uint8_t kStringsFollowHeader = 2;
  constexpr size_t kSettingBytes = 100;

  ByteReader reader(bytes.substr(0, program_limits::kGoBuildInfoBytes));
  if (reader.Take(kGoBuildInfoMagic.size()) != kGoBuildInfoMagic) {
    return absl::InvalidArgumentError("it does not start with Go's magic bytes");
  }
  reader.Skip(1);  // The size of a pointer.
  const uint8_t flags = reader.U8();
  reader.Skip(16);  // The old format's two pointers.
  if (reader.ok() && (flags & kStringsFollowHeader) == 0) return std::nullopt;
  const absl::string_view version = reader.Take(reader.Varint());
  const absl::string_view modules = reader.Take(reader.Varint());
  if (!reader.ok()) {
    return absl::InvalidArgumentError(absl::StrCat("it is cut short, or longer than ",
                                                   program_limits::kGoBuildInfoBytes, " bytes"));
  }

  GoBuild build{.version = std::string(version.substr(0, kSettingBytes))};
  for (absl::string_view line : absl::StrSplit(modules, '\n')) {
    if (absl::ConsumePrefix(&line, "build\tGOAMD64=")) {
      build.goamd64 = std::string(line.substr(0, kSettingBytes));
    } else if (absl::ConsumePrefix(&line, "build\tGOARM64=")) {
      build.goarm64 = std::string(line.substr(0, kSettingBytes));
    }
  }
  return build;
}

}  // namespace nodefit::matcher
