#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "extender/oci/image.h"
#include "extender/oci/reference.h"
#include "matcher/eval/program.h"

namespace nodefit::images {

using ProgramPtr = std::shared_ptr<const matcher::Program>;

// An image as one Pod would pull it. Results are shared only between equal keys, so one
// namespace's credentials never serve another's Pod.
struct ImageKey {
  std::string ToString() const;

  oci::Reference reference;
  std::string ns;  // Empty without pull secrets.
  std::vector<std::string> pull_secrets;
};

// What an image asks of a node. Shared as const.
struct ImageNeeds {
  bool HasSpec() const { return spec != nullptr || !platform_specs.empty(); }
  bool HasTag(absl::string_view tag) const;
  // The whole image's spec, then each platform's.
  template <typename Visit>
  void ForEachSpec(Visit visit) const {
    if (spec != nullptr) visit(*spec);
    for (const auto& [platform, own] : platform_specs) visit(*own);
  }
  // The platform's own spec if it has one, else the whole image's; null for none.
  const matcher::Program* SpecFor(const oci::Platform& node) const;
  // The platform that such a node would pull, or null.
  const oci::Platform* PlatformFor(const oci::Platform& node) const;

  std::vector<oci::Platform> platforms;  // Sorted; empty if any is unknown.
  ProgramPtr spec;
  std::map<oci::Platform, ProgramPtr> platform_specs;
};

struct ImageState {
  bool pending = false;                     // There is no answer yet, or none recent enough.
  std::shared_ptr<const ImageNeeds> needs;  // The last good result; may be null.
  absl::Status failure;                     // Of the latest look-up.
};

inline constexpr std::array<const char*, 7> kFailureKinds = {
    "unauthorized", "not_found", "timeout", "throttled", "refused", "invalid", "unavailable"};

// Which of kFailureKinds a look-up's failure is, for metric labels.
const char* FailureKind(const absl::Status& failure);

// Thread-safe, and never blocks on the network.
class ImageSource {
 public:
  virtual ~ImageSource() = default;

  // Starts a look-up if one is needed, and marks the image as in use.
  virtual ImageState Get(const ImageKey& key) = 0;

  // Calls `done`, at once or on another thread, when none of `keys` is pending.
  virtual void NotifyWhenDone(const std::vector<ImageKey>& keys, std::function<void()> done) = 0;

  // Returns true only once for each look-up, and not at all if one of `keys` has had its turn.
  virtual bool ClaimWait(const std::vector<ImageKey>& keys) = 0;
};

}  // namespace nodefit::images
