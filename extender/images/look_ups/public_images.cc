#include "extender/images/look_ups/public_images.h"

#include "absl/strings/str_cat.h"

namespace nodefit::images {

ImageState PublicImages::Get(const ImageKey& key, const Requester& requester) {
  ImageState state = all_.Get(key.WithoutCredentials(), requester);
  if (state.inconclusive && inconclusive_ == Inconclusive::kPending) return {.pending = true};
  if (absl::IsUnauthenticated(state.failure)) {
    state.failure = absl::UnauthenticatedError(
        absl::StrCat(state.failure.message(),
                     "; the webhook uses no credential, so a private image is checked only once "
                     "its Pod exists, or by `nodefit explain`"));
  }
  return state;
}

std::vector<ImageKey> PublicImages::KeysFor(std::vector<ImageKey> keys) {
  for (ImageKey& key : keys) key = key.WithoutCredentials();
  return keys;
}

}  // namespace nodefit::images
