#pragma once

#include <vector>

#include "extender/cmd/command.h"
#include "extender/runtime/runtime.h"

namespace nodefit::cmd {

// `flags`, followed by --config, --kubeconfig and --cluster.
inline std::vector<Flag> WithSourceFlags(runtime::Options& options, std::vector<Flag> flags) {
  flags.push_back({"--config", &options.config_file, "FILE", "nodefit's config"});
  flags.push_back({"--kubeconfig", &options.kubeconfig, "FILE",
                   "The cluster; by default kubectl's, then the Pod's service account"});
  flags.push_back(
      {"--cluster", &options.cluster_paths, "PATH",
       "A file or folder of Nodes and NodeFeatures, in place of a cluster; repeatable"});
  return flags;
}

}  // namespace nodefit::cmd
