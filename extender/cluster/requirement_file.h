#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "extender/cluster/requirement_object.h"

namespace nodefit::cluster {

// Keeps the last list of one kind of requirement across restarts. docs/reference/formats.md has the
// format. Thread-compatible.
class RequirementFile {
 public:
  // `server` is the address of the API server that the objects are from.
  RequirementFile(std::string path, std::string server)
      : path_(std::move(path)), server_(std::move(server)) {}

  // NotFound if there is no file. Any other error says why the file is of no use.
  absl::StatusOr<std::vector<RequirementObject>> Read() const;
  // Replaces the file in one step, unless this object has written the same last time.
  // `lines` are from RequirementObject::FormToJson(), each with a newline.
  absl::Status Write(const std::string& lines);

 private:
  std::string path_;
  std::string server_;
  std::string written_digest_;
};

}  // namespace nodefit::cluster
