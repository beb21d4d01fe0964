#include <sys/utsname.h>

#include <iostream>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "extender/base/files.h"
#include "extender/base/log.h"
#include "extender/cmd/commands.h"
#include "extender/host/discovery.h"
#include "extender/host/report.h"
#include "extender/images/compiler.h"
#include "extender/oci/registry_client.h"
#include "extender/reports/spec_checks.h"
#include "extender/reports/table.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/json.h"
#include "matcher/spec/parse.h"

namespace nodefit::cmd {
namespace {

class ValidateNodeCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return {
        {"--image", &image_, "REF", "The image or other OCI artifact whose spec to check"},
        {"--spec", &spec_file_, "FILE", "The spec to check"},
        {"--features", &features_file_, "FILE",
         "Exported features or a NodeFeature, in place of this machine's"},
        {"--root", &root_, "DIR", "Where the host's /proc, /sys, /etc, /boot and /lib are"},
        {"--tags", &tags_, "A,B", "Check only the sets with these tags"},
        {"--platform", &platform_, "OS[/ARCH]", "The image's platform; by default this machine's"},
        {"--plain-http", &plain_http_, "", "Reach the registry without TLS"},
        {"--ca-file", &ca_file_, "FILE", "An authority to trust for the registry"},
        {"--output-json", &json_, "", "Print the result in NFD's JSON form"},
        {"--registry-username", &username_, "NAME", "Log in to the registry as this user"},
        {"--registry-password-stdin", &password_on_stdin_, "",
         "Read that user's password from standard input"},
        {"--registry-token-stdin", &token_on_stdin_, "", "Read a bearer token from standard input"},
    };
  }

  Result Run() override {
    NODEFIT_RETURN_IF_ERROR(CheckUsage());
    NODEFIT_ASSIGN_OR_RETURN(const host::Inventory inventory, LoadInventory());
    if (image_.empty()) {
      NODEFIT_ASSIGN_OR_RETURN(std::string bytes, ReadFile(spec_file_));
      NODEFIT_ASSIGN_OR_RETURN(matcher::Spec spec,
                               matcher::ParseSpec(std::move(bytes), spec_file_));
      return Check(matcher::Program(std::move(spec)), spec_file_, inventory);
    }
    NODEFIT_ASSIGN_OR_RETURN(const matcher::Platform machine, WantedPlatform());
    NODEFIT_ASSIGN_OR_RETURN(const oci::Image image, LookUp());
    NODEFIT_ASSIGN_OR_RETURN(const matcher::ImageNeedsPtr needs, images::Compiler().Compile(image));
    if (!needs->RunsOn(machine)) {
      if (json_) std::cout << "[]\n";
      (json_ ? std::cerr : std::cout)
          << "Not compatible: the image is for " << needs->DescribePlatforms() << ", not "
          << Printable(machine.ToString()) << ".\n";
      return Answer::kNo;
    }
    if (!machine.known() && !needs->platform_specs.empty()) {
      return absl::InvalidArgumentError(image_ +
                                        " has specs for single platforms; give --platform");
    }
    NODEFIT_RETURN_IF_ERROR(doc::WithContext(image_, machine.known() || needs->unreadable.empty()
                                                         ? needs->CheckReadableFor(machine)
                                                         : image.FirstProblem()));
    if (const absl::Status problem = image.FirstProblem(); !problem.ok()) {
      Log(LogLevel::kWarning, "a broken artifact is passed over", {{"error", problem.message()}});
    }
    const matcher::Program* spec = needs->SpecFor(machine);
    if (spec == nullptr) {
      return absl::NotFoundError(image_ + " has no compatibility artifact to check against");
    }
    return Check(*spec, image_, inventory);
  }

 private:
  absl::Status CheckUsage() const {
    const char* mistake = nullptr;
    if (image_.empty() == spec_file_.empty()) {
      mistake = "give either --image or --spec";
    } else if (!features_file_.empty() && root_ != "/") {
      mistake = "give either --features or --root";
    } else if (password_on_stdin_ == username_.empty()) {
      mistake = "--registry-username and --registry-password-stdin go together";
    } else if (int{password_on_stdin_} + int{token_on_stdin_} + int{features_file_ == "-"} +
                   int{spec_file_ == "-"} >
               1) {
      mistake = "only one flag can read standard input";
    }
    return mistake == nullptr ? absl::OkStatus() : absl::InvalidArgumentError(mistake);
  }

  absl::StatusOr<host::Inventory> LoadInventory() const {
    if (features_file_.empty()) return host::Discover(root_);
    NODEFIT_ASSIGN_OR_RETURN(std::vector<doc::Value> objects, ReadObjects(features_file_));
    return host::ParseInventory(std::move(objects), features_file_);
  }

  // Not known for the features of another machine.
  absl::StatusOr<matcher::Platform> WantedPlatform() const {
    utsname machine = {};
    uname(&machine);
    if (platform_.empty()) {
      return features_file_.empty() ? matcher::Platform::Of("linux", machine.machine)
                                    : matcher::Platform();
    }
    absl::StatusOr<matcher::Platform> given = matcher::Platform::Parse(platform_, machine.machine);
    if (!given.ok()) return doc::WithContext("--platform", given.status());
    // NFD would take "arm64" for an OS, and then find no image for it.
    if (matcher::Platform::Of("linux", given->os).CanBeANode()) {
      return absl::InvalidArgumentError(absl::StrCat("--platform: ", Quoted(platform_),
                                                     " is not OS/ARCH; write linux/", given->os));
    }
    return given;
  }

  absl::StatusOr<std::vector<oci::Credential>> GivenCredentials() const {
    if (!password_on_stdin_ && !token_on_stdin_) return std::vector<oci::Credential>();
    NODEFIT_ASSIGN_OR_RETURN(std::string secret, ReadFile("-", size_t{1} << 20));
    secret.erase(secret.find_last_not_of("\r\n") + 1);
    if (secret.empty() || secret.find_first_of("\r\n") != std::string::npos) {
      return absl::InvalidArgumentError(
          "expected a password or token of one line on standard input");
    }
    oci::Credential credential{.username = username_};
    (token_on_stdin_ ? credential.registry_token : credential.password) = std::move(secret);
    return std::vector{std::move(credential)};
  }

  absl::StatusOr<oci::Image> LookUp() const {
    // Apptainer puts a scheme before the same names.
    absl::string_view name = image_;
    if (!absl::ConsumePrefix(&name, "oras://")) absl::ConsumePrefix(&name, "docker://");
    NODEFIT_ASSIGN_OR_RETURN(const matcher::Reference reference, matcher::Reference::Parse(name));
    NODEFIT_ASSIGN_OR_RETURN(const std::vector<oci::Credential> credentials, GivenCredentials());
    oci::Settings settings;
    settings.docker_config_file = oci::DefaultDockerConfigFile();
    // The user named this host, so it may be a loopback address.
    oci::HostSettings& registry = settings.hosts[matcher::CanonicalHost(reference.host)];
    registry.plain_http = plain_http_;
    if (!ca_file_.empty()) {
      NODEFIT_ASSIGN_OR_RETURN(registry.ca_pem, ReadFile(ca_file_));
    }
    absl::StatusOr<oci::Image> image = oci::RegistryClient().LookUp(
        settings, reference,
        {.credentials = [&](const matcher::Reference&) { return credentials; }});
    if (!image.ok()) return doc::WithContext(image_, image.status());
    return image;
  }

  Result Check(const matcher::Program& program, const std::string& source,
               const host::Inventory& inventory) const {
    reports::WarnOfIgnoredParts(program.spec());
    const std::vector<std::string> tags = SplitList(absl::StrJoin(tags_, ","));
    NODEFIT_RETURN_IF_ERROR(reports::CheckTagsFlag(tags, {&program.spec()}));
    matcher::Trace trace;
    const matcher::Verdict verdict = inventory.Evaluate(program, tags, trace);
    const bool decided = verdict.fits != matcher::Truth::kUnknown;
    if (!decided && verdict.unmet.empty()) {
      return absl::ResourceExhaustedError(source + ": the spec takes more work than the limit");
    }
    std::cout << (json_ ? doc::ToPrettyJson(host::NfdReport(trace)) : Tables(program, trace));
    if (!decided) {
      return absl::UnknownError(absl::StrCat(
          "cannot tell, because the verdict depends on what is not known of this machine:\n  ",
          absl::StrJoin(host::MissingFacts(trace, inventory), "\n  ")));
    }
    const bool fits = verdict.fits == matcher::Truth::kYes;
    if (!json_) std::cout << (fits ? "Compatible.\n" : "Not compatible.\n");
    return AnswerOf(fits);
  }

  static std::string Tables(const matcher::Program& program, const matcher::Trace& trace) {
    std::string text;
    for (const matcher::Trace::SetStep& step : trace.sets) {
      const matcher::CompatibilitySet& set = *step.set;
      absl::StrAppend(&text, "Set ", &set - program.spec().sets.data() + 1);
      if (!set.tag.empty()) absl::StrAppend(&text, ", tag ", Printable(set.tag));
      if (set.weight != 0) absl::StrAppend(&text, ", weight ", set.weight);
      if (!set.description.empty()) absl::StrAppend(&text, " (", Printable(set.description), ")");
      absl::StrAppend(&text, ": ", host::TruthName(step.truth), "\n",
                      reports::FormatTable(host::ReportRows(step), "  "), "\n");
    }
    return text;
  }

  std::string image_;
  std::string spec_file_;
  std::string features_file_;
  std::string root_ = "/";
  std::vector<std::string> tags_;
  std::string platform_;
  bool plain_http_ = false;
  std::string ca_file_;
  bool json_ = false;
  std::string username_;
  bool password_on_stdin_ = false;
  bool token_on_stdin_ = false;
};

}  // namespace

std::unique_ptr<Command> NewValidateNode() { return std::make_unique<ValidateNodeCommand>(); }

}  // namespace nodefit::cmd
