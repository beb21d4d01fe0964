#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "extender/cmd/commands.h"
#include "extender/cmd/source_flags.h"
#include "extender/reports/inspection.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/json.h"

namespace nodefit::cmd {
namespace {

class InspectCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return WithSourceFlags(
        options_,
        {{"IMAGE", &question_.image, "", "The image to look up", true},
         OutputFlag(&format_),
         {"--plain-http", &question_.plain_http, "", "Reach the registry without TLS"},
         {"--ca-file", &question_.ca_file, "FILE", "An authority to trust for the registry"},
         {"-n,--namespace", &question_.ns, "NAMESPACE",
          "Also read the cluster, and show the ImageRequirements that apply in this namespace"}});
  }

  Result Run() override {
    NODEFIT_ASSIGN_OR_RETURN(const reports::Inspection inspection,
                             reports::Inspection::Of(options_, question_));
    std::cout << (format_ == "json" ? doc::ToPrettyJson(inspection.AsValue())
                                    : inspection.AsText());
    return Answer::kYes;
  }

 private:
  runtime::Options options_;
  reports::InspectQuestion question_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> NewInspect() { return std::make_unique<InspectCommand>(); }

}  // namespace nodefit::cmd
