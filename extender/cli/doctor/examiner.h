#pragma once

#include "extender/cli/doctor/finding.h"
#include "extender/io/kube/api_client.h"

namespace nodefit::doctor {

// Whether images are being read: there is a place for profiles, and an examiner holds its Lease.
// An empty `ns` means that it may be in any.
Finding CheckExaminer(kube::ApiClient& api, const std::string& ns);

}  // namespace nodefit::doctor
