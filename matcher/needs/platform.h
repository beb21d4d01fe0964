#pragma once

#include <compare>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace nodefit::matcher {

// An operating system and an architecture, under Go's names. Variants such as amd64/v3 are left
// out, because a Node does not report its own.
struct Platform {
  // Makes the usual aliases one: x86_64 is amd64, aarch64 is arm64.
  static Platform Of(absl::string_view os, absl::string_view architecture);

  // Reads OS[/ARCH[/VARIANT]][:OS_VERSION], as NFD's --platform does.
  static absl::StatusOr<Platform> Parse(absl::string_view text,
                                        absl::string_view default_architecture);

  bool known() const { return !os.empty() && !architecture.empty(); }
  std::string ToString() const { return os + "/" + architecture; }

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
};

}  // namespace nodefit::matcher
