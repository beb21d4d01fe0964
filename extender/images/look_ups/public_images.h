#pragma once

#include <cstdint>
#include <vector>

#include "extender/images/look_ups/image_source.h"

namespace nodefit::images {

// What a caller who may be anybody is told of images. It has no credential sent, and shows no
// result or failure that needed one. Thread-compatible.
class PublicImages : public ImageSource {
 public:
  // What to give for an image of which credentials or patience may find more.
  enum class Inconclusive : uint8_t {
    kAsFound,
    kPending,  // For a Pod that can be held until nodefit has read it from the API server.
  };

  // `all` must outlive it.
  PublicImages(ImageSource& all, Inconclusive inconclusive)
      : all_(all), inconclusive_(inconclusive) {}

  ImageState Get(const ImageKey& key, const Requester& requester) override;

  // The keys to wait for, in place of those that Get() was given.
  static std::vector<ImageKey> KeysFor(std::vector<ImageKey> keys);

 private:
  ImageSource& all_;
  const Inconclusive inconclusive_;
};

}  // namespace nodefit::images
