#pragma once

#include <vector>

#include "extender/cli/commands/command.h"
#include "extender/cli/commands/source_flags.h"
#include "extender/cli/rollout/session.h"

namespace nodefit::cli {

// `flags`, followed by those that every `nodefit rollout` command takes.
inline std::vector<Flag> WithRolloutFlags(reports::RolloutSessionOptions& options,
                                          std::vector<Flag> flags) {
  serve::Options& source = options.runtime;
  flags.insert(
      flags.end(),
      {ConfigFlag(&source.config_file), ServedConfigFlag(&source.served_config),
       KubeconfigFlag(&source.kubeconfig), ContextFlag(&source.context),
       NamespaceFlag(
           &options.ns,
           "Where the rollout state is, unless the config says; by default the kubeconfig's")});
  return flags;
}

}  // namespace nodefit::cli
