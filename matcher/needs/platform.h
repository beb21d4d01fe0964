#pragma once

#include <compare>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "matcher/doc/value.h"
#include "matcher/features/version.h"

namespace nodefit::matcher {

// An operating system and an architecture, under Go's names, and for Windows its build. Variants
// such as amd64/v3 are left out, because a Node does not report its own.
struct Platform {
  // Makes the usual aliases one: x86_64 is amd64, aarch64 is arm64.
  // `os_version` counts only for Windows.
  static Platform Of(absl::string_view os, absl::string_view architecture,
                     absl::string_view os_version = "");
  // From an image's config, or from the `platform` of an index's entry.
  static Platform OfImage(const doc::Value& fields);

  // Reads OS[/ARCH[/VARIANT]][:OS_VERSION], as NFD's --platform does.
  static absl::StatusOr<Platform> Parse(absl::string_view text,
                                        absl::string_view default_architecture);

  bool known() const { return !os.empty() && !architecture.empty(); }
  // Such as "linux/amd64" or "windows/amd64:10.0.20348".
  std::string ToString() const;

  bool has_windows_build() const { return windows_build.given != 0; }
  // Such as "10.0.20348", or empty.
  std::string WindowsBuild() const;
  Platform WithoutBuild() const { return {os, architecture}; }
  // Whether such a host runs the Windows build of `image` without Hyper-V, as containerd decides
  // it. True if either has no build.
  bool RunsWindowsBuildOf(const Platform& image) const;

  // Whether a kubelet exists for it, so that a Node could report it.
  bool CanBeANode() const;
  // WebAssembly runs on a node of any platform that has a shim for it.
  bool IsWasm() const;

  // What such a machine pulls if the image is not built for it: as in containerd, 386 for amd64 and
  // arm for arm64. Otherwise itself.
  Platform Fallback() const;

  auto operator<=>(const Platform& other) const = default;

  std::string os;
  std::string architecture;
  Version windows_build;
};

// The variant in an image's config or in the `platform` of an index's entry, such as "v3".
std::string VariantOf(const doc::Value& fields);
// Whether `variant` is the one that the platform's bare name stands for.
bool IsUsualVariant(const Platform& platform, absl::string_view variant);

// A set of platforms that a Node can have, whatever their Windows builds. It fits in one word.
class PlatformSet {
 public:
  static PlatformSet All() { return PlatformSet(~uint64_t{0}); }
  PlatformSet() = default;

  // Does nothing unless platform.CanBeANode().
  void Add(const Platform& platform) { bits_ |= BitOf(platform); }
  bool Contains(const Platform& platform) const { return (bits_ & BitOf(platform)) != 0; }
  bool empty() const { return bits_ == 0; }

  PlatformSet operator|(PlatformSet other) const { return PlatformSet(bits_ | other.bits_); }
  PlatformSet operator&(PlatformSet other) const { return PlatformSet(bits_ & other.bits_); }
  PlatformSet operator-(PlatformSet other) const { return PlatformSet(bits_ & ~other.bits_); }
  bool operator==(const PlatformSet& other) const = default;

 private:
  explicit PlatformSet(uint64_t bits) : bits_(bits) {}
  static uint64_t BitOf(const Platform& platform);

  uint64_t bits_ = 0;
};

}  // namespace nodefit::matcher
