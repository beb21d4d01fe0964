#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "extender/cli/commands/commands.h"
#include "extender/cli/commands/output.h"
#include "extender/cli/commands/source_flags.h"
#include "extender/cli/reports/inspection.h"
#include "matcher/base/status_macros.h"

namespace nodefit::cli {
namespace {

class InspectCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return WithReportFlags(options_,
                           {{"IMAGE,--image", &image_, "REF", "The image to look up", true},
                            output_.AsFlag(),
                            NamespaceFlag(&options_.ns,
                                          "Also read the cluster, and show the ImageRequirements "
                                          "that apply in this namespace")});
  }

  Result Run() override {
    NODEFIT_ASSIGN_OR_RETURN(const reports::Inspection inspection,
                             reports::Inspection::Of(options_, image_));
    if (output_.is_data()) {
      output_.Print(inspection.AsValue());
    } else {
      std::cout << inspection.AsText();
    }
    return Answer::kYes;
  }

 private:
  serve::Options options_;
  std::string image_;
  Output output_;
};

}  // namespace

std::unique_ptr<Command> NewInspect() { return std::make_unique<InspectCommand>(); }

}  // namespace nodefit::cli
