#include <cstddef>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "extender/cli/commands/commands.h"
#include "extender/cli/commands/progress.h"
#include "extender/cli/commands/source_flags.h"
#include "extender/cli/draft/drafter.h"
#include "extender/cli/draft/output.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/json.h"

namespace nodefit::cli {
namespace {

class DraftCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return {
        {"IMAGE,--image", &question_.images, "REF", "Images to draft, each with its own command"},
        FilenameFlag(&question_.files, "Draft the images of these Pods and workloads"),
        NamespaceFlag(&question_.ns, "Draft the images of this namespace's Pods"),
        AllNamespacesFlag(&question_.all_namespaces, "Draft the images of all Pods"),
        SelectorFlag(&question_.selector),
        {"-o,--output",
         &format_,
         "FORMAT",
         "What to print; yaml, the default, is a spec for an IMAGE and else requirements",
         false,
         {"spec", "requirement", "json", "yaml"}},
        {"--trust-hints", &question_.trust_hints, "",
         "Require what hints would only presume, or in a spec prefer"},
        {"--emulate", &question_.emulate, "",
         "Confirm the CPU level by running the entry point under qemu-user, in a sandbox"},
        {"--platform", &question_.platform, "OS/ARCH", "Read only this platform of each image"},
        {"--cache-dir", &question_.cache_folder, "DIR",
         "Where results are kept; by default ~/.cache/nodefit/drafts"},
        {"--no-cache", &question_.no_cache, "", "Neither use nor keep results on disk"},
        ConfigFlag(&question_.config_file),
        PlainHttpFlag(&question_.plain_http),
        CaFileFlag(&question_.ca_file),
        KubeconfigFlag(&question_.kubeconfig),
        ContextFlag(&question_.context),
    };
  }

  Result Run() override {
    if (format_.empty() || format_ == "yaml")
      format_ = question_.images.empty() ? "requirement" : "spec";
    NODEFIT_ASSIGN_OR_RETURN(const draft::Drafts drafts, DraftWithProgress());
    if (format_ == "json") {
      std::cout << doc::ToPrettyJson(draft::DraftsAsValue(drafts));
    } else {
      PrintYaml(drafts);
    }
    for (const std::string& line : drafts.left_out)
      std::cerr << "nodefit: left out " << line << "\n";
    if (drafts.failures.empty()) return Answer::kYes;
    if (question_.images.size() == 1) return absl::UnavailableError(drafts.failures[0]);
    for (const std::string& line : drafts.failures)
      std::cerr << "nodefit: cannot read " << line << "\n";
    return absl::UnavailableError("some images could not be read");
  }

 private:
  absl::StatusOr<draft::Drafts> DraftWithProgress() const {
    const Progress progress;
    return draft::Draft(question_, [&](absl::string_view text) { progress.Show(text); });
  }

  void PrintYaml(const draft::Drafts& drafts) const {
    const bool from_pods = question_.images.empty();
    size_t printed = 0;
    for (const draft::ImageDraft& image : drafts.images) {
      const bool replaces_objects = format_ != "spec" && !image.earlier_objects.empty();
      if (from_pods && image.NeedsNothing() && !replaces_objects) continue;
      if (format_ == "spec") {
        std::cout << (printed > 0 ? "---\n" : "") << draft::SpecText(image);
      } else {
        std::cout << draft::RequirementsText(image);
      }
      if (!from_pods || !image.NeedsNothing()) ++printed;
    }
    if (format_ == "spec" && printed > 1) {
      std::cerr << "nodefit: save each spec in a file of its own; in one file their sets add up\n";
    }
    if (from_pods) {
      std::cerr << "nodefit: images read: " << drafts.images.size() << ", with needs: " << printed
                << "\n";
    }
  }

  draft::Question question_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> NewDraft() { return std::make_unique<DraftCommand>(); }

}  // namespace nodefit::cli
