#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "extender/io/kube/api_client.h"
#include "extender/io/kube/discovery.h"
#include "matcher/doc/value.h"

namespace nodefit::doctor {

struct DroppedField {
  std::string path;
  doc::Place place;
};

// Asks an API server what it would store, and has it store nothing. Thread-compatible.
class DryRunner {
 public:
  explicit DryRunner(kube::ApiClient& api) : api_(api), discovery_(api) {}

  // The fields of an object of any kind that the server would drop without an error.
  absl::StatusOr<std::vector<DroppedField>> Dropped(const doc::Value& object);

 private:
  absl::StatusOr<doc::Value> Submit(const kube::Resource& resource, const doc::Value& object);

  kube::ApiClient& api_;
  kube::Discovery discovery_;
};

}  // namespace nodefit::doctor
