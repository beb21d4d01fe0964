#pragma once

#include <vector>

#include "extender/cmd/command.h"
#include "extender/cmd/source_flags.h"
#include "extender/reports/rollout_session.h"

namespace nodefit::cmd {

// `flags`, followed by those that every `nodefit rollout` command takes.
inline std::vector<Flag> WithRolloutFlags(reports::RolloutSessionOptions& options,
                                          std::vector<Flag> flags) {
  flags.push_back(
      {"--config", &options.runtime.config_file, "FILE", "The config that `serve` has"});
  flags.push_back(KubeconfigFlag(&options.runtime.kubeconfig));
  flags.push_back(ContextFlag(&options.runtime.context));
  flags.push_back(
      {"-n,--namespace", &options.ns, "NAME",
       "Where the rollout state is, unless the config says; by default the kubeconfig's"});
  return flags;
}

}  // namespace nodefit::cmd
