#include "extender/images/analysis/command_analysis.h"

#include <algorithm>
#include <set>
#include <string>

#include "extender/images/entry_point/entry_point.h"

namespace nodefit::analysis {

profile::ExaminedCommand AnalyzeCommand(const layers::FileTree& tree, EvidenceFinder& finder,
                                        const doc::Value& image_config,
                                        const doc::Value& container) {
  std::set<std::string> variables;
  entry_point::Invocation invocation = entry_point::InvocationOf(image_config, container);
  invocation.asked_for = &variables;
  const entry_point::Startup startup = entry_point::FollowEntryPoint(tree, invocation);
  profile::ExaminedCommand command{
      .followed = startup.stopped_because.empty(),
      .findings = profile::Distill(finder.Find(invocation).value().evidence)};
  command.id.scope.variables.assign(variables.begin(), variables.end());
  if (startup.idle_words) {
    const size_t own_words = container["command"].items().empty()
                                 ? image_config["config"]["Entrypoint"].items().size()
                                 : 0;
    const size_t bearing = invocation.argv.size() - *startup.idle_words;
    command.id.scope.words =
        std::min(bearing - std::min(bearing, own_words), profile::Scope::kAllWords);
  }
  return command;
}

}  // namespace nodefit::analysis
