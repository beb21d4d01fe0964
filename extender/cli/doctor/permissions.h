#pragma once

#include <string>
#include <vector>

#include "extender/cli/doctor/finding.h"
#include "extender/config/config.h"
#include "extender/io/kube/api_client.h"

namespace nodefit::doctor {

struct ServiceAccount {
  std::string ns;
  std::string name;  // Empty stands for the caller.
};

// Whether the account may do what `serve` does under that config.
std::vector<Finding> CheckPermissions(kube::ApiClient& api, const config::Config& config,
                                      const ServiceAccount& account);

}  // namespace nodefit::doctor
