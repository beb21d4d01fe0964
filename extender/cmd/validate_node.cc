#include <sys/utsname.h>

#include <algorithm>
#include <iostream>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "extender/base/files.h"
#include "extender/cmd/command.h"
#include "extender/cmd/spec_checks.h"
#include "extender/cmd/table.h"
#include "extender/host/discovery.h"
#include "extender/host/report.h"
#include "extender/oci/registry_client.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/json.h"
#include "matcher/doc/status_macros.h"
#include "matcher/doc/text.h"
#include "matcher/spec/parse.h"

namespace nodefit::cmd {
namespace {

oci::Platform PulledPlatform(const oci::Image& image, const oci::Platform& machine) {
  const auto has = [&image](const oci::Platform& platform) {
    return std::any_of(image.manifests.begin(), image.manifests.end(),
                       [&](const auto& each) { return each.platform == platform; });
  };
  return !has(machine) && has(machine.Fallback()) ? machine.Fallback() : machine;
}

// The image's platforms, unless `wanted` is among them or either side is not known.
std::set<std::string> OtherPlatformsOnly(const oci::Image& image, const oci::Platform& wanted) {
  std::set<std::string> platforms;
  for (const oci::PlatformManifest& manifest : image.manifests) {
    if (!wanted.known() || !manifest.platform.known() || manifest.platform == wanted) return {};
    platforms.insert(doc::Printable(manifest.platform.ToString()));
  }
  return platforms;
}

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
        {"--platform", &platform_, "OS/ARCH", "The image's platform; by default this machine's"},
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
      return Check(std::move(bytes), spec_file_, inventory);
    }
    NODEFIT_ASSIGN_OR_RETURN(const oci::Platform machine, WantedPlatform());
    NODEFIT_ASSIGN_OR_RETURN(const oci::Image image, LookUp());
    const oci::Platform platform = PulledPlatform(image, machine);
    if (const std::set<std::string> others = OtherPlatformsOnly(image, platform); !others.empty()) {
      if (json_) std::cout << "[]\n";
      (json_ ? std::cerr : std::cout)
          << "Not compatible: the image is for " << absl::StrJoin(others, ", ") << ", not "
          << platform.ToString() << ".\n";
      return Answer::kNo;
    }
    if (!platform.known() &&
        std::any_of(image.manifests.begin(), image.manifests.end(),
                    [](const auto& each) { return !each.artifact.digest.empty(); })) {
      return absl::InvalidArgumentError(image_ +
                                        " has specs for single platforms; give --platform");
    }
    const oci::Artifact& artifact = image.ArtifactFor(platform);
    if (artifact.digest.empty()) {
      return absl::NotFoundError(image_ + " has no compatibility artifact to check against");
    }
    return Check(artifact.spec, image_, inventory);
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
  absl::StatusOr<oci::Platform> WantedPlatform() const {
    if (platform_.empty()) {
      utsname machine = {};
      if (!features_file_.empty() || uname(&machine) != 0) return oci::Platform();
      return oci::Platform::Of("linux", machine.machine);
    }
    const std::vector<std::string> parts = doc::SplitList(platform_, '/');
    if (parts.size() == 2 || parts.size() == 3) return oci::Platform::Of(parts[0], parts[1]);
    return absl::InvalidArgumentError(absl::StrCat("--platform: ", doc::Quoted(platform_),
                                                   " is not OS/ARCH, such as linux/amd64"));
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
    NODEFIT_ASSIGN_OR_RETURN(const oci::Reference reference, oci::Reference::Parse(name));
    NODEFIT_ASSIGN_OR_RETURN(const std::vector<oci::Credential> credentials, GivenCredentials());
    oci::Settings settings;
    settings.docker_config_file = oci::DefaultDockerConfigFile();
    // The user named this host, so it may be a loopback address.
    oci::HostSettings& registry = settings.hosts[oci::CanonicalHost(reference.host)];
    registry.plain_http = plain_http_;
    if (!ca_file_.empty()) {
      NODEFIT_ASSIGN_OR_RETURN(registry.ca_pem, ReadFile(ca_file_));
    }
    absl::StatusOr<oci::Image> image = oci::RegistryClient().LookUp(
        settings, reference, {.credentials = [&](const oci::Reference&) { return credentials; }});
    if (!image.ok()) return doc::WithContext(image_, image.status());
    return image;
  }

  Result Check(std::string bytes, const std::string& source,
               const host::Inventory& inventory) const {
    NODEFIT_ASSIGN_OR_RETURN(matcher::Spec spec, matcher::ParseSpec(std::move(bytes), source));
    const matcher::Program program(std::move(spec));
    WarnOfIgnoredParts(program.spec());
    const std::vector<std::string> tags = doc::SplitList(absl::StrJoin(tags_, ","));
    NODEFIT_RETURN_IF_ERROR(CheckTagsFlag(tags, {&program.spec()}));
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
      if (!set.tag.empty()) absl::StrAppend(&text, ", tag ", doc::Printable(set.tag));
      if (set.weight != 0) absl::StrAppend(&text, ", weight ", set.weight);
      if (!set.description.empty())
        absl::StrAppend(&text, " (", doc::Printable(set.description), ")");
      absl::StrAppend(&text, ": ", host::TruthName(step.truth), "\n",
                      FormatTable(host::ReportRows(step), "  "), "\n");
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

[[maybe_unused]] const bool kValidateNodeRegistered = RegisterCommand<ValidateNodeCommand>(
    "validate-node", "Check one machine against an image or spec, without a cluster");

}  // namespace
}  // namespace nodefit::cmd
