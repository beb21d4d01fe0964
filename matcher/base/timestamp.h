#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace nodefit {

// As Kubernetes writes times: "2030-01-31T23:59:59Z", with that many digits after the seconds.
std::string Timestamp(absl::Time time, int digits = 0);

// Reads any time of RFC 3339.
std::optional<absl::Time> ParseTimestamp(absl::string_view text);

}  // namespace nodefit
