#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "extender/config/config.h"
#include "extender/io/kube/api_client.h"

namespace nodefit::serve {

// The config of the chart that is installed at `where`, which is NAMESPACE or NAMESPACE/NAME of its
// ConfigMap. Registries and credentials are those of `own`; see config::ParseServed().
absl::StatusOr<config::ConfigPtr> ReadServedConfig(kube::ApiClient& api, const std::string& where,
                                                   const config::Config& own);

}  // namespace nodefit::serve
