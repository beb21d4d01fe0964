#pragma once

#include <string>
#include <vector>

namespace nodefit::draft {

// The flags of `nodefit draft`; docs/reference/draft.md describes them.
struct Question {
  // Exactly one of these four says which images to draft.
  std::vector<std::string> images;
  std::vector<std::string> files;
  std::string ns;
  bool all_namespaces = false;
  std::string selector;  // Narrows the last three.

  std::string platform;
  bool trust_hints = false;
  bool emulate = false;
  std::string cache_folder;  // Empty means the default.
  bool no_cache = false;

  std::string config_file;
  bool plain_http = false;
  std::string ca_file;
  std::string kubeconfig;
  std::string context;
};

}  // namespace nodefit::draft
