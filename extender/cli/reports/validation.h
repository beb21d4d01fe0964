#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "extender/cli/host/inventory.h"
#include "matcher/needs/image_needs.h"

namespace nodefit::reports {

// The flags of `nodefit validate-node`.
struct ValidationQuestion {
  std::string image;
  std::string spec_file;
  std::string features_file;
  std::string root = "/";
  std::vector<std::string> tags;
  std::string platform;
  std::string config_file;  // Only what it says of registries counts.
  bool plain_http = false;
  std::string ca_file;

  std::string username;
  bool password_on_stdin = false;
  bool token_on_stdin = false;
};

struct Validation {
  // If it is not empty, it says which platforms the image is for, and nothing else was checked.
  std::string wrong_platform;

  host::Inventory inventory;
  matcher::ImageNeedsPtr needs;
  const matcher::Program* spec = nullptr;  // The one of `needs` that applies.
  matcher::Truth fits = matcher::Truth::kNo;
  matcher::Trace trace;  // Points into the spec and the inventory.
};

// Checks one machine against an image or a spec, without a cluster.
absl::StatusOr<Validation> ValidateNode(const ValidationQuestion& question);

}  // namespace nodefit::reports
