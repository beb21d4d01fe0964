#include <iostream>
#include <memory>
#include <vector>

#include "extender/cli/commands/commands.h"
#include "extender/cli/commands/output.h"

namespace nodefit::cli {
namespace {

class VersionCommand : public Command {
 public:
  std::vector<Flag> Flags() override { return {output_.AsFlag()}; }

  Result Run() override {
    if (output_.is_data()) {
      output_.Print(doc::Value::Map().SetText("version", NODEFIT_VERSION));
    } else {
      std::cout << "nodefit " NODEFIT_VERSION "\n";
    }
    return Answer::kYes;
  }

 private:
  Output output_;
};

}  // namespace

std::unique_ptr<Command> NewVersion() { return std::make_unique<VersionCommand>(); }

}  // namespace nodefit::cli
