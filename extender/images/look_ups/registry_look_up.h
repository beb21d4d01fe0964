#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "extender/images/look_ups/image_store.h"
#include "matcher/doc/value.h"

namespace nodefit::images {

using SecretReader =
    std::function<absl::StatusOr<doc::Value>(const std::string& ns, const std::string& name)>;

// Looks images up in their registries. Pull secrets are read anew each time, so that rotating one
// takes effect; `read_secret` may be empty where there is no cluster.
ImageStore::LookUp RegistryLookUp(SecretReader read_secret);

}  // namespace nodefit::images
