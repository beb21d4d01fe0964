#pragma once

#include <memory>
#include <string>

#include "extender/io/system/weak_table.h"
#include "matcher/needs/image_config.h"
#include "matcher/needs/platform.h"

namespace nodefit::oci {

// What is kept of one manifest's config.
struct ReadConfig {
  matcher::Platform platform;
  std::string variant;
  matcher::ImageConfig evidence;
};

using ReadConfigPtr = std::shared_ptr<const ReadConfig>;

// The configs that some Image still holds, so that tags which share a manifest share one reading of
// its config. The key is the manifest's whole address: a look-up gets this far only with the right
// to read that repository, and so cannot learn of another's content by naming its digest.
using ConfigTable = WeakTable<ReadConfig>;

}  // namespace nodefit::oci
