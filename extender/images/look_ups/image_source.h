#pragma once

#include <array>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "matcher/needs/image_needs.h"
#include "matcher/needs/reference.h"

namespace nodefit::images {

// An image as one Pod would pull it. Results are shared only between equal keys, so one
// namespace's credentials never serve another's Pod.
struct ImageKey {
  std::string ToString() const;
  // The same image as anybody may see it.
  ImageKey WithoutCredentials() const { return {.reference = reference, .anonymous = true}; }

  matcher::Reference reference;
  std::string ns;  // Empty without pull secrets.
  std::vector<std::string> pull_secrets;
  bool anonymous = false;  // Not even the Docker config and the plugins are used.
};

// For whom an image is asked for.
struct Requester {
  absl::string_view ns;  // Namespaces take turns at the registry.
  // Tags move. If a tag's result has a spec, is a few seconds old and dates from before this
  // wall-clock time, the tag is resolved again, and meanwhile it is pending for this requester.
  absl::Time wants_tags_as_of = absl::InfinitePast();
  // The platforms whose configs it infers needs from. If one of them has not been asked for yet,
  // as when the first node of an architecture has joined, the image is pending until it has.
  matcher::PlatformSet configs_for;
  // Whether a tag is resolved again even without a spec, since any image may come to have a
  // profile.
  bool checks_any_tag = false;
};

struct ImageState {
  // Whether the image may have a spec that nodefit could not get, not even an older one.
  bool spec_is_unknown() const {
    return needs == nullptr ? !failure.ok() : !needs->unreadable.empty();
  }

  bool operator==(const ImageState& other) const = default;

  bool pending = false;          // There is no answer yet, or none recent enough.
  matcher::ImageNeedsPtr needs;  // The last good result; may be null.
  absl::Status failure;          // Of the latest look-up, or of a broken artifact that it found.
  // Until when, by SteadyNow(), Pods may have been let through without some of the image's needs,
  // because a look-up had failed. InfiniteFuture() while that lasts.
  absl::Time unchecked_until = absl::InfinitePast();
  // Of an anonymous key: a look-up with credentials, or with patience, may find more.
  bool inconclusive = false;
};

inline constexpr std::array<const char*, 7> kFailureKinds = {
    "unauthorized", "not_found", "timeout", "throttled", "refused", "invalid", "unavailable"};

// Which of kFailureKinds a look-up's failure is, for metric labels.
const char* FailureKind(const absl::Status& failure);

// What is known of images. It never blocks on the network. Thread-compatible.
class ImageSource {
 public:
  virtual ~ImageSource() = default;

  // Starts a look-up if one is needed, and marks the image as in use.
  virtual ImageState Get(const ImageKey& key, const Requester& requester) = 0;
};

}  // namespace nodefit::images
