#pragma once

// Reads other processes' metrics.

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "extender/io/kube/api_client.h"

namespace nodefit::doctor {

struct Sample {
  // Empty if there is no such label.
  std::string Label(const std::string& key) const;

  std::string name;
  std::map<std::string, std::string> labels;
  double value = 0;
};

// Of the Prometheus text format, the samples whose names start with `prefix`. Other lines are
// passed over unread. An error names the line.
absl::StatusOr<std::vector<Sample>> ParseSamples(absl::string_view text, absl::string_view prefix);

// Where one process's metrics are.
struct Endpoint {
  enum class Kind { kApiPath, kUrl, kFile };

  // An HTTP or HTTPS address, which is given /metrics if it has no path, or else a saved scrape.
  static Endpoint FromUser(std::string name, const std::string& place);

  std::string name;
  std::string place;
  Kind kind = Kind::kApiPath;
};

// The cluster's credentials go only to the API server.
absl::StatusOr<std::vector<Sample>> Scrape(kube::ApiClient& api, const Endpoint& endpoint,
                                           absl::string_view prefix);

}  // namespace nodefit::doctor
