#include "extender/cli/reports/validation.h"

#include <sys/utsname.h>

#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "extender/cli/host/discovery.h"
#include "extender/cli/reports/spec_checks.h"
#include "extender/config/load.h"
#include "extender/images/look_ups/compiler.h"
#include "extender/io/system/files.h"
#include "extender/io/system/log.h"
#include "extender/registry/oci/access.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"
#include "matcher/eval/failed_terms.h"
#include "matcher/spec/parse.h"

namespace nodefit::reports {
namespace {

absl::Status CheckUsage(const ValidationQuestion& question) {
  const char* mistake = nullptr;
  if (question.image.empty() == question.spec_file.empty()) {
    mistake = "give either --image or --spec";
  } else if (!question.features_file.empty() && question.root != "/") {
    mistake = "give either --features or --root";
  } else if (question.password_on_stdin == question.username.empty()) {
    mistake = "--registry-username and --registry-password-stdin go together";
  } else if (int{question.password_on_stdin} + int{question.token_on_stdin} +
                 int{question.features_file == "-"} + int{question.spec_file == "-"} >
             1) {
    mistake = "only one flag can read standard input";
  }
  return mistake == nullptr ? absl::OkStatus() : absl::InvalidArgumentError(mistake);
}

absl::StatusOr<host::Inventory> LoadInventory(const ValidationQuestion& question) {
  if (question.features_file.empty()) return host::Discover(question.root);
  NODEFIT_ASSIGN_OR_RETURN(std::vector<doc::Value> objects, ReadObjects(question.features_file));
  return host::ParseInventory(std::move(objects), question.features_file);
}

// Not known for the features of another machine.
absl::StatusOr<matcher::Platform> WantedPlatform(const ValidationQuestion& question) {
  utsname machine = {};
  uname(&machine);
  if (question.platform.empty()) {
    return question.features_file.empty() ? matcher::Platform::Of("linux", machine.machine)
                                          : matcher::Platform();
  }
  absl::StatusOr<matcher::Platform> given =
      matcher::Platform::Parse(question.platform, machine.machine);
  if (!given.ok()) return doc::WithContext("--platform", given.status());
  // NFD would take "arm64" for an OS, and then find no image for it.
  if (matcher::Platform::Of("linux", given->os).CanBeANode()) {
    return absl::InvalidArgumentError(absl::StrCat("--platform: ", Quoted(question.platform),
                                                   " is not OS/ARCH; write linux/", given->os));
  }
  return given;
}

absl::StatusOr<std::vector<oci::Credential>> GivenCredentials(const ValidationQuestion& question) {
  if (!question.password_on_stdin && !question.token_on_stdin)
    return std::vector<oci::Credential>();
  NODEFIT_ASSIGN_OR_RETURN(std::string secret, ReadFile("-", size_t{1} << 20));
  secret.erase(secret.find_last_not_of("\r\n") + 1);
  if (secret.empty() || secret.find_first_of("\r\n") != std::string::npos) {
    return absl::InvalidArgumentError("expected a password or token of one line on standard input");
  }
  oci::Credential credential{.username = question.username};
  (question.token_on_stdin ? credential.registry_token : credential.password) = std::move(secret);
  return std::vector{std::move(credential)};
}

absl::StatusOr<oci::Image> LookUp(const ValidationQuestion& question) {
  // Apptainer puts a scheme before the same names.
  absl::string_view name = question.image;
  if (!absl::ConsumePrefix(&name, "oras://")) absl::ConsumePrefix(&name, "docker://");
  NODEFIT_ASSIGN_OR_RETURN(const matcher::Reference reference, matcher::Reference::Parse(name));
  NODEFIT_ASSIGN_OR_RETURN(const std::vector<oci::Credential> credentials,
                           GivenCredentials(question));
  NODEFIT_ASSIGN_OR_RETURN(const config::ConfigPtr config, config::Load(question.config_file));
  const oci::Access::Options how{
      .images_named_by_user = true, .plain_http = question.plain_http, .ca_file = question.ca_file};
  NODEFIT_ASSIGN_OR_RETURN(const oci::Access access, oci::Access::Open(how));
  absl::StatusOr<oci::Image> image =
      access.To(config->registries, reference)
          .LookUp({.credentials = [&](const matcher::Reference&) { return credentials; }});
  if (!image.ok()) return doc::WithContext(question.image, image.status());
  return image;
}

// Sets `needs`, and either `spec` or `wrong_platform`, as the scheduler would for such a node.
absl::Status ChooseFromImage(const ValidationQuestion& question, Validation& result) {
  NODEFIT_ASSIGN_OR_RETURN(const matcher::Platform machine, WantedPlatform(question));
  NODEFIT_ASSIGN_OR_RETURN(const oci::Image image, LookUp(question));
  NODEFIT_ASSIGN_OR_RETURN(result.needs, images::Compiler().Compile(image));
  const matcher::ImageNeeds& needs = *result.needs;
  if (!needs.RunsOn(machine)) {
    result.wrong_platform = absl::StrCat("the image is for ", needs.DescribePlatforms(), ", not ",
                                         Printable(machine.ToString()));
    return absl::OkStatus();
  }
  if (!machine.known() && (!needs.platform_specs.empty() ||
                           needs.unreadable.size() > needs.unreadable.count(machine))) {
    return absl::InvalidArgumentError(question.image +
                                      " has specs for single platforms; give --platform");
  }
  NODEFIT_RETURN_IF_ERROR(doc::WithContext(question.image, needs.CheckReadableFor(machine)));
  if (const absl::Status problem = image.FirstProblem(); !problem.ok()) {
    Log(LogLevel::kWarning, "a broken artifact is passed over", {{"error", problem.message()}});
  }
  result.spec = needs.SpecFor(machine);
  if (result.spec != nullptr) return absl::OkStatus();
  return absl::NotFoundError(question.image + " has no compatibility artifact to check against");
}

void WarnOfNearMisses(const Validation& result) {
  for (const matcher::FailedTerm& term :
       matcher::ListFailedTerms(*result.spec, result.trace, result.inventory.features)) {
    if (term.hint.empty()) continue;
    Log(LogLevel::kWarning, "the spec may miss what the machine has",
        {{"term", absl::StrCat(term.feature, " ", term.needs)}, {"hint", term.hint}});
  }
}

}  // namespace

absl::StatusOr<Validation> ValidateNode(const ValidationQuestion& question) {
  NODEFIT_RETURN_IF_ERROR(CheckUsage(question));
  Validation result;
  NODEFIT_ASSIGN_OR_RETURN(result.inventory, LoadInventory(question));
  if (question.image.empty()) {
    NODEFIT_ASSIGN_OR_RETURN(std::string bytes, ReadFile(question.spec_file));
    NODEFIT_ASSIGN_OR_RETURN(matcher::Spec spec,
                             matcher::ParseSpec(std::move(bytes), question.spec_file));
    result.needs = matcher::ImageNeeds::OfSpec(std::move(spec));
    result.spec = result.needs->spec.get();
  } else {
    NODEFIT_RETURN_IF_ERROR(ChooseFromImage(question, result));
    if (!result.wrong_platform.empty()) return result;
  }

  WarnOfIgnoredParts(result.spec->spec());
  const std::vector<std::string> tags = SplitList(absl::StrJoin(question.tags, ","));
  NODEFIT_RETURN_IF_ERROR(CheckTagsFlag(tags, {&result.spec->spec()}));
  const matcher::Verdict verdict = result.inventory.Evaluate(*result.spec, tags, result.trace);
  if (verdict.fits == matcher::Truth::kUnknown && verdict.unmet.empty()) {
    return absl::ResourceExhaustedError(absl::StrCat(question.image, question.spec_file,
                                                     ": the spec takes more work than the limit"));
  }
  result.fits = verdict.fits;
  if (result.fits != matcher::Truth::kYes) WarnOfNearMisses(result);
  return result;
}

}  // namespace nodefit::reports
