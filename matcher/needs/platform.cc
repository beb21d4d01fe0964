#include "matcher/needs/platform.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "matcher/base/text.h"

namespace nodefit::matcher {

Platform Platform::Of(absl::string_view os, absl::string_view architecture) {
  constexpr size_t kLongestName = 32;
  Platform platform{absl::AsciiStrToLower(os.substr(0, kLongestName)),
                    absl::AsciiStrToLower(architecture.substr(0, kLongestName))};
  std::string& name = platform.architecture;
  if (name == "x86_64" || name == "x86-64") name = "amd64";
  if (name == "aarch64") name = "arm64";
  if (name == "i386" || name == "i686") name = "386";
  if (name == "armhf" || name == "armel" || name == "armv7l") name = "arm";
  if (name == "loongarch64") name = "loong64";
  return platform;
}

absl::StatusOr<Platform> Platform::Parse(absl::string_view text,
                                         absl::string_view default_architecture) {
  const std::vector<absl::string_view> parts = absl::StrSplit(text.substr(0, text.find(':')), '/');
  const Platform platform = Of(parts[0], parts.size() > 1 ? parts[1] : default_architecture);
  if (parts.size() <= 3 && platform.known()) return platform;
  return absl::InvalidArgumentError(
      absl::StrCat(Quoted(text), " is not OS[/ARCH[/VARIANT]][:OS_VERSION], such as linux/amd64"));
}

bool Platform::CanBeANode() const {
  constexpr auto kSystems =
      std::to_array<absl::string_view>({"linux", "windows", "darwin", "freebsd"});
  constexpr auto kArchitectures = std::to_array<absl::string_view>(
      {"386", "amd64", "arm", "arm64", "loong64", "mips", "mips64", "mips64le", "mipsle", "ppc64",
       "ppc64le", "riscv64", "s390x"});
  return std::count(kSystems.begin(), kSystems.end(), os) != 0 &&
         std::count(kArchitectures.begin(), kArchitectures.end(), architecture) != 0;
}

bool Platform::IsWasm() const {
  return absl::StartsWith(architecture, "wasm") || absl::StartsWith(os, "wasi");
}

Platform Platform::Fallback() const {
  if (architecture == "amd64") return {os, "386"};
  if (architecture == "arm64") return {os, "arm"};
  return *this;
}

}  // namespace nodefit::matcher
