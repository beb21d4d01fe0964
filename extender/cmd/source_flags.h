#pragma once

#include <string>
#include <vector>

#include "extender/cmd/command.h"
#include "extender/runtime/runtime.h"

namespace nodefit::cmd {

inline Flag KubeconfigFlag(std::string* path) {
  return {"--kubeconfig", path, "FILE",
          "The cluster; by default kubectl's, then the Pod's service account"};
}

inline Flag ContextFlag(std::string* name) {
  return {"--context", name, "NAME", "The kubeconfig's context to use"};
}

// `flags`, followed by --config, --kubeconfig, --context and --cluster.
inline std::vector<Flag> WithSourceFlags(runtime::Options& options, std::vector<Flag> flags) {
  flags.push_back({"--config", &options.config_file, "FILE", "nodefit's config"});
  flags.push_back(KubeconfigFlag(&options.kubeconfig));
  flags.push_back(ContextFlag(&options.context));
  flags.push_back(
      {"--cluster", &options.cluster_paths, "PATH",
       "A file or folder of Nodes and NodeFeatures, in place of a cluster; repeatable"});
  return flags;
}

}  // namespace nodefit::cmd
