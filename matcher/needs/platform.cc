#include "matcher/needs/platform.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "matcher/base/text.h"

namespace nodefit::matcher {

namespace {

constexpr size_t kLongestName = 32;
constexpr auto kNodeSystems =
    std::to_array<absl::string_view>({"linux", "windows", "darwin", "freebsd"});
constexpr auto kNodeArchitectures = std::to_array<absl::string_view>(
    {"386", "amd64", "arm", "arm64", "loong64", "mips", "mips64", "mips64le", "mipsle", "ppc64",
     "ppc64le", "riscv64", "s390x"});
static_assert(kNodeSystems.size() * kNodeArchitectures.size() <= 64);

}  // namespace

Platform Platform::Of(absl::string_view os, absl::string_view architecture,
                      absl::string_view os_version) {
  Platform platform{absl::AsciiStrToLower(os.substr(0, kLongestName)),
                    absl::AsciiStrToLower(architecture.substr(0, kLongestName))};
  std::string& name = platform.architecture;
  if (name == "x86_64" || name == "x86-64") name = "amd64";
  if (name == "aarch64") name = "arm64";
  if (name == "i386" || name == "i686") name = "386";
  if (name == "armhf" || name == "armel" || name == "armv7l") name = "arm";
  if (name == "loongarch64") name = "loong64";
  if (const std::optional<Version> build = Version::Parse(os_version);
      platform.os == "windows" && build && build->given == 3) {
    platform.windows_build = *build;
  }
  return platform;
}

Platform Platform::OfImage(const doc::Value& fields) {
  return Of(fields["os"].text(), fields["architecture"].text(), fields["os.version"].text());
}

absl::StatusOr<Platform> Platform::Parse(absl::string_view text,
                                         absl::string_view default_architecture) {
  const std::pair<absl::string_view, absl::string_view> halves =
      absl::StrSplit(text, absl::MaxSplits(':', 1));
  const std::vector<absl::string_view> parts = absl::StrSplit(halves.first, '/');
  const Platform platform =
      Of(parts[0], parts.size() > 1 ? parts[1] : default_architecture, halves.second);
  if (parts.size() <= 3 && platform.known()) return platform;
  return absl::InvalidArgumentError(
      absl::StrCat(Quoted(text), " is not OS[/ARCH[/VARIANT]][:OS_VERSION], such as linux/amd64"));
}

std::string Platform::ToString() const {
  return absl::StrCat(os, "/", architecture, has_windows_build() ? ":" : "", WindowsBuild());
}

std::string Platform::WindowsBuild() const {
  return has_windows_build() ? absl::StrJoin(windows_build.numbers, ".") : "";
}

bool Platform::RunsWindowsBuildOf(const Platform& image) const {
  if (!has_windows_build() || !image.has_windows_build()) return true;
  // From Windows Server 2022 on, a host also runs the images of earlier builds back to that one.
  constexpr int64_t kFirstWithStableInterface = 20348;
  const auto& [major, minor, build] = windows_build.numbers;
  const auto& [image_major, image_minor, image_build] = image.windows_build.numbers;
  return major == image_major && minor == image_minor && image_build <= build &&
         image_build >= std::min(build, kFirstWithStableInterface);
}

bool Platform::CanBeANode() const { return PlatformSet::All().Contains(*this); }

bool Platform::IsWasm() const {
  return absl::StartsWith(architecture, "wasm") || absl::StartsWith(os, "wasi");
}

Platform Platform::Fallback() const {
  if (architecture == "amd64") return {os, "386"};
  if (architecture == "arm64") return {os, "arm"};
  return *this;
}

std::string VariantOf(const doc::Value& fields) {
  return absl::AsciiStrToLower(fields["variant"].text().substr(0, kLongestName));
}

bool IsUsualVariant(const Platform& platform, absl::string_view variant) {
  const std::string& architecture = platform.architecture;
  return variant.empty() || (architecture == "amd64" && variant == "v1") ||
         (architecture == "arm64" && (variant == "v8" || variant == "8" || variant == "v8.0")) ||
         (architecture == "arm" && (variant == "v7" || variant == "7"));
}

uint64_t PlatformSet::BitOf(const Platform& platform) {
  const auto position = [](const auto& names, absl::string_view name) {
    return static_cast<size_t>(std::find(names.begin(), names.end(), name) - names.begin());
  };
  const size_t system = position(kNodeSystems, platform.os);
  const size_t architecture = position(kNodeArchitectures, platform.architecture);
  if (system == kNodeSystems.size() || architecture == kNodeArchitectures.size()) return 0;
  return uint64_t{1} << (system * kNodeArchitectures.size() + architecture);
}

}  // namespace nodefit::matcher
