#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "extender/cli/commands/commands.h"
#include "extender/cli/commands/output.h"
#include "extender/cli/reports/table.h"
#include "extender/io/system/files.h"
#include "extender/io/system/log.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/base/timestamp.h"
#include "matcher/doc/documents.h"
#include "matcher/gardener/gardener_file.h"
#include "matcher/gardener/selection.h"

namespace nodefit::cli {
namespace {

struct PoolChoice {
  std::string pool;
  matcher::Selection selection;
  matcher::Selection upgrade;
};

doc::Value SelectionToValue(const matcher::Selection& selection, doc::Value map) {
  doc::Value capabilities = doc::Value::Map();
  for (const auto& [name, values] : selection.capabilities) {
    capabilities.Add(name, doc::Value::Strings(values));
  }
  doc::Value rejected = doc::Value::List();
  for (const auto& [version, reason] : selection.rejections) {
    rejected.Append(doc::Value::Map().SetText("version", version).SetText("reason", reason));
  }
  return map.SetText("image", selection.image)
      .SetText("version", selection.version)
      .Add("flavor", selection.flavor ? doc::Value::Integer(*selection.flavor) : doc::Value())
      .SetText("error", selection.error)
      .Add("capabilities", std::move(capabilities))
      .Add("rejected", std::move(rejected));
}

class SelectImageCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return {
        {"--cloud-profile", &profile_file_, "FILE", "The CloudProfile", true},
        {"--shoot", &shoot_file_, "FILE", "The Shoot", true},
        {"--upgrade", &upgrade_, "", "Also show where maintenance could move each pool"},
        {"--at", &at_, "TIME", "Judge expiry at this time, such as 2030-01-31T00:00:00Z, not now"},
        output_.AsFlag(),
    };
  }

  Result Run() override {
    const absl::Time now = ParseTimestamp(at_).value_or(absl::Now());
    if (!at_.empty() && !ParseTimestamp(at_)) {
      return absl::InvalidArgumentError(
          absl::StrCat("--at: ", Quoted(at_), " is no time such as 2030-01-31T00:00:00Z"));
    }
    NODEFIT_ASSIGN_OR_RETURN(std::string profile_bytes, ReadFile(profile_file_));
    NODEFIT_ASSIGN_OR_RETURN(const doc::Value profile_object,
                             matcher::FindCloudProfile(std::move(profile_bytes), profile_file_));
    NODEFIT_ASSIGN_OR_RETURN(const matcher::CloudProfile profile,
                             matcher::ParseCloudProfile(profile_object, profile_file_));
    NODEFIT_ASSIGN_OR_RETURN(std::string shoot_bytes, ReadFile(shoot_file_));
    NODEFIT_ASSIGN_OR_RETURN(const doc::Value shoot,
                             matcher::FindShoot(std::move(shoot_bytes), shoot_file_));
    NODEFIT_ASSIGN_OR_RETURN(const std::vector<matcher::WorkerPool> pools,
                             matcher::ParseWorkerPools(shoot, shoot_file_));

    std::vector<PoolChoice> choices;
    bool all_served = true;
    for (const matcher::WorkerPool& pool : pools) {
      PoolChoice choice{pool.name, matcher::SelectImage(profile, pool, now)};
      if (upgrade_) choice.upgrade = matcher::SelectUpgrade(profile, pool, choice.selection, now);
      if (pool.secure_boot && choice.selection.error.empty() &&
          !choice.selection.capabilities.contains(matcher::kBootType)) {
        Log(LogLevel::kWarning, "secureBoot is not checked: the profile lacks the capability",
            {{"pool", pool.name}, {"capability", matcher::kBootType}});
      }
      all_served &= choice.selection.error.empty();
      choices.push_back(std::move(choice));
    }
    if (output_.is_data()) {
      output_.Print(AsValue(choices));
    } else {
      std::cout << Table(choices);
    }
    return AnswerOf(all_served);
  }

 private:
  doc::Value AsValue(const std::vector<PoolChoice>& choices) const {
    doc::Value pools = doc::Value::List();
    for (const PoolChoice& choice : choices) {
      doc::Value pool =
          SelectionToValue(choice.selection, doc::Value::Map().SetText("name", choice.pool));
      if (upgrade_) pool.Add("upgrade", SelectionToValue(choice.upgrade, doc::Value::Map()));
      pools.Append(std::move(pool));
    }
    return doc::Value::Map().Add("pools", std::move(pools));
  }

  std::string Table(const std::vector<PoolChoice>& choices) const {
    std::vector<std::vector<std::string>> rows = {
        {"POOL", "IMAGE", "VERSION", "FLAVOR", upgrade_ ? "UPGRADE" : "CAPABILITIES"}};
    std::string notes;
    for (const auto& [pool, selection, upgrade] : choices) {
      std::vector<std::string> capabilities;
      for (const auto& [name, values] : selection.capabilities) {
        capabilities.push_back(absl::StrCat(name, "=", matcher::DescribeValues(values)));
      }
      rows.push_back(
          {pool, reports::OrDash(selection.image), reports::OrDash(selection.version),
           selection.flavor ? absl::StrCat(*selection.flavor) : "-",
           reports::OrDash(upgrade_ ? upgrade.version : absl::StrJoin(capabilities, ","))});
      if (!selection.error.empty()) notes += Note(pool, selection, selection.error);
      if (!upgrade.error.empty()) {
        notes += Note(pool, upgrade, upgrade.error);
      } else if (!upgrade.rejections.empty()) {
        notes += Note(pool, upgrade, "newer versions are ruled out");
      }
    }
    return reports::FormatTable(rows) + notes;
  }

  // An error that has rejections lists them after a colon; here they get a line each instead.
  static std::string Note(const std::string& pool, const matcher::Selection& selection,
                          const std::string& heading) {
    std::vector<std::vector<std::string>> rows;
    rows.reserve(selection.rejections.size());
    for (const auto& [version, reason] : selection.rejections) rows.push_back({version, reason});
    return absl::StrCat("\n", Printable(pool), ": ",
                        rows.empty() ? heading : heading.substr(0, heading.find(": ")), "\n",
                        reports::FormatTable(rows, "  "));
  }

  std::string profile_file_;
  std::string shoot_file_;
  bool upgrade_ = false;
  std::string at_;
  Output output_;
};

}  // namespace

std::unique_ptr<Command> NewSelectImage() { return std::make_unique<SelectImageCommand>(); }

}  // namespace nodefit::cli
