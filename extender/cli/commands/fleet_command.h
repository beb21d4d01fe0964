#pragma once

#include <string>
#include <utility>
#include <vector>

#include "extender/cli/commands/output.h"
#include "extender/cli/commands/progress.h"
#include "extender/cli/commands/source_flags.h"
#include "extender/cli/reports/census.h"

namespace nodefit::cli {

// What the commands that go through all of a cluster's Pods share.
class FleetCommand : public Command {
 protected:
  std::vector<Flag> WithFleetFlags(std::vector<Flag> flags) {
    flags.insert(
        flags.end(),
        {NamespaceFlag(&options_.ns, "Only this namespace's Pods"),
         AllNamespacesFlag(&all_namespaces_, "Every namespace's Pods, which is the default"),
         SelectorFlag(&selector_), output_.AsFlag({"table", "wide", "json", "yaml"})});
    return WithReportFlags(options_, std::move(flags));
  }

  // The census shows its progress, so `progress` must outlive it.
  absl::StatusOr<reports::Census> TakeCensus(const Progress& progress) const {
    serve::Options options = progress.ShownFor(options_);
    if (all_namespaces_) options.ns.clear();
    return reports::Census::Take(options, selector_);
  }

  const Output& output() const { return output_; }

 private:
  serve::Options options_;
  bool all_namespaces_ = false;
  std::string selector_;
  Output output_;
};

}  // namespace nodefit::cli
