#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "extender/kube/api_client.h"
#include "matcher/doc/value.h"

namespace nodefit::doctor {

struct DroppedField {
  std::string path;
  doc::Place place;
};

// Asks an API server what it would store, and has it store nothing. Thread-compatible.
class DryRunner {
 public:
  explicit DryRunner(kube::ApiClient& api) : api_(api) {}

  // The fields of an object of any kind that the server would drop without an error.
  absl::StatusOr<std::vector<DroppedField>> Dropped(const doc::Value& object);

 private:
  struct Resource {
    std::string Collection(const std::string& ns) const;

    std::string group_path;
    std::string plural;
    bool namespaced = false;
  };

  absl::StatusOr<Resource> Discover(const doc::Value& object);
  absl::StatusOr<doc::Value> Submit(const Resource& resource, const doc::Value& object);

  kube::ApiClient& api_;
  std::map<std::string, doc::Value> discovered_;  // By the group's path.
};

}  // namespace nodefit::doctor
