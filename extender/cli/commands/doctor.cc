#include <array>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "extender/cli/commands/commands.h"
#include "extender/cli/commands/output.h"
#include "extender/cli/commands/source_flags.h"
#include "extender/cli/doctor/checkup.h"
#include "extender/cli/doctor/dry_run.h"
#include "extender/cli/doctor/feature_gate.h"
#include "extender/io/system/files.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"

namespace nodefit::cli {
namespace {

using doc::Value;

class DoctorCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return {
        FilenameFlag(&manifests_,
                     "List the fields of these manifests that the cluster would drop, and no more"),
        {"--service-account", &account_, "NAMESPACE/NAME",
         "Whose permissions to check; by default the caller's"},
        {"--component", &components_, "NAME=URL",
         "More metrics to read the feature gate from; may be a file; repeatable"},
        ConfigFlag(&options_.config_file),
        ServedConfigFlag(&options_.served_config),
        KubeconfigFlag(&options_.kubeconfig),
        ContextFlag(&options_.context),
        output_.AsFlag()};
  }

  Result Run() override { return manifests_.empty() ? CheckCluster() : CheckManifests(); }

 private:
  Result CheckCluster() const {
    const std::pair<std::string, std::string> account =
        absl::StrSplit(account_, absl::MaxSplits('/', 1));
    if (!account_.empty() && (account.first.empty() || account.second.empty())) {
      return absl::InvalidArgumentError("--service-account takes NAMESPACE/NAME");
    }
    NODEFIT_ASSIGN_OR_RETURN(const auto components, doctor::ParseComponents(components_));
    NODEFIT_ASSIGN_OR_RETURN(const config::ConfigPtr config, serve::LoadConfig(options_));
    NODEFIT_ASSIGN_OR_RETURN(const auto api,
                             kube::ApiClient::Connect(options_.kubeconfig, options_.context));
    NODEFIT_ASSIGN_OR_RETURN(
        const std::vector<doctor::Finding> findings,
        doctor::CheckCluster(*api, config, {account.first, account.second}, components));

    constexpr std::array<absl::string_view, 4> kLevels = {"ok", "unknown", "warning", "failure"};
    Value list = Value::List();
    std::string text;
    bool passed = true;
    for (const doctor::Finding& finding : findings) {
      passed &= finding.level != doctor::Finding::Level::kFailure;
      const absl::string_view level = kLevels[static_cast<size_t>(finding.level)];
      list.Append(Value::Map()
                      .SetText("check", finding.check)
                      .SetText("level", level)
                      .SetText("summary", finding.summary)
                      .SetText("lost", finding.lost)
                      .SetText("remedy", finding.remedy));
      const reports::Palette palette = TerminalPalette();
      absl::StrAppend(&text,
                      level == "ok"        ? palette.Good(level)
                      : level == "failure" ? palette.Bad(level)
                                           : palette.Doubtful(level),
                      std::string(9 - level.size(), ' '), Printable(finding.summary, 1000), "\n");
      if (finding.lost.empty()) continue;
      absl::StrAppend(&text, "           lost:  ", finding.lost,
                      "\n           to do: ", finding.remedy, "\n");
    }
    if (output_.is_data()) {
      output_.Print(Value::Map().Set("findings", list));
    } else {
      std::cout << text;
    }
    return AnswerOf(passed);
  }

  Result CheckManifests() {
    std::vector<std::pair<std::string, Value>> objects;
    for (const std::string& path : manifests_) {
      const size_t before = objects.size();
      NODEFIT_RETURN_IF_ERROR(
          ForEachObject({path}, [&](const Value& object, const std::string& file) {
            objects.emplace_back(file, object);
            return absl::OkStatus();
          }));
      if (objects.size() == before)
        return absl::InvalidArgumentError(path + ": it holds no object");
    }
    NODEFIT_ASSIGN_OR_RETURN(const auto api,
                             kube::ApiClient::Connect(options_.kubeconfig, options_.context));
    NODEFIT_RETURN_IF_ERROR(api->Get("/version").status());
    doctor::DryRunner runner(*api);
    for (const auto& [file, object] : objects) CheckObject(runner, file, object);
    if (output_.is_data()) {
      output_.Print(Value::Map().Set("objects", objects_));
    } else {
      std::cout << objects_.items().size() - unchecked_ << " object(s) checked: " << dropped_
                << " field(s) would be dropped\n";
    }
    if (dropped_ != 0 || unchecked_ == 0) return AnswerOf(dropped_ == 0);
    return absl::UnavailableError(absl::StrCat(unchecked_, " object(s) could not be checked"));
  }

  void CheckObject(doctor::DryRunner& runner, const std::string& file, const Value& object) {
    const std::string& name = object["metadata"]["name"].text();
    const std::string title = Printable(absl::StrCat(object["kind"].text(), "/", name));
    const auto fields = runner.Dropped(object);
    if (!fields.ok()) {
      ++unchecked_;
      std::cerr << doc::Locate(file, object.place()) << ": " << title << ": "
                << fields.status().message() << "\n";
    }
    Value paths = Value::List();
    for (const auto& field : fields.value_or(std::vector<doctor::DroppedField>())) {
      ++dropped_;
      paths.Append(Value::String(field.path));
      if (output_.is_data()) continue;
      std::cout << doc::Locate(file, field.place) << ": " << title << ": "
                << Printable(field.path, 1000) << " would be dropped\n";
    }
    objects_.Append(
        Value::Map()
            .SetText("file", file)
            .SetText("kind", object["kind"].text())
            .SetText("name", name)
            .Set("dropped", std::move(paths))
            .Set("error", fields.ok() ? Value() : Value::String(fields.status().message())));
  }

  std::vector<std::string> manifests_;
  std::vector<std::string> components_;
  std::string account_;
  serve::Options options_;
  Output output_;

  Value objects_ = Value::List();
  size_t dropped_ = 0;
  size_t unchecked_ = 0;
};

}  // namespace

std::unique_ptr<Command> NewDoctor() { return std::make_unique<DoctorCommand>(); }

}  // namespace nodefit::cli
