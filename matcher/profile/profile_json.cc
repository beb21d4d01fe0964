#include "matcher/profile/profile_json.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/base/timestamp.h"
#include "matcher/needs/reference.h"
#include "matcher/profile/evidence_json.h"
#include "matcher/profile/machine.h"

namespace nodefit::profile {
namespace {

using doc::Value;

constexpr int64_t kProfileFormat = 1;
constexpr size_t kMaxFindings = 32;
constexpr size_t kLongestText = 400;

// For `kubectl get`: all that any command asks.
std::string SummaryOf(const Profile& profile) {
  const std::string own = profile.platform.substr(profile.platform.find('/') + 1);
  std::set<std::string> needs;
  for (const ExaminedCommand& command : profile.commands) {
    for (const Finding& each : command.findings) {
      const std::string& architecture = each.demands.architecture;
      if (!architecture.empty() && RunsNatively(own, architecture)) continue;
      constexpr auto kSuffixes = std::to_array({"", " (presumed)", " (preferred)"});
      needs.insert(Describe(each.demands) + kSuffixes[static_cast<size_t>(each.strength)]);
    }
  }
  if (needs.empty()) return profile.commands.empty() ? "" : "none";
  return Printable(absl::StrJoin(needs, ", "), kLongestText);
}

absl::Time TimeIn(const Value& value) {
  return ParseTimestamp(value.text()).value_or(absl::UnixEpoch());
}

void SetUnlessEmpty(Value& map, absl::string_view key, Value member) {
  if (!member.text().empty() || !member.items().empty()) map.Set(key, std::move(member));
}

}  // namespace

std::string NameOfProfile(absl::string_view digest) {
  return absl::StrReplaceAll(digest, {{":", "-"}});
}

std::string DigestOfProfile(absl::string_view name) {
  return absl::StrReplaceAll(name, {{"-", ":"}});
}

Value CommandAsValue(const ExaminedCommand& command) {
  Value findings = Value::List();
  for (const Finding& each : command.findings) {
    Value finding = EvidenceAsValue(each);
    SetUnlessEmpty(finding, "withdrawnIn", Value::Strings(each.withdrawn_in));
    findings.Append(std::move(finding));
  }
  Value value = Value::Map()
                    .SetText("hash", command.id.hash)
                    .Set("words", Value::Integer(static_cast<int64_t>(command.id.scope.words)))
                    .Set("variables", Value::Strings(command.id.scope.variables))
                    .SetText("namespace", command.ns)
                    .Set("revision", Value::Integer(command.revision))
                    .Set("followed", Value::Bool(command.followed))
                    .Set("findings", std::move(findings));
  SetUnlessEmpty(value, "variablesHash", Value::String(command.id.variables_hash));
  SetUnlessEmpty(value, "problem", Value::String(command.problem));
  return value;
}

absl::StatusOr<ExaminedCommand> CommandFromValue(const Value& value) {
  const int64_t words = value["words"].AsInteger().value_or(-1);
  const std::vector<Value>& findings = value["findings"].items();
  if (words < 0 || std::cmp_greater(words, Scope::kAllWords) || findings.size() > kMaxFindings)
    return absl::InvalidArgumentError("a command's words or findings are out of range");
  ExaminedCommand command{.id = {{static_cast<size_t>(words), value["variables"].Texts()},
                                 value["hash"].text(),
                                 value["variablesHash"].text()},
                          .ns = value["namespace"].text(),
                          .revision = static_cast<int>(value["revision"].AsInteger().value_or(0)),
                          .followed = value["followed"].AsBool() == true,
                          .problem = Printable(value["problem"].text(), kLongestText)};
  command.findings.reserve(findings.size());
  for (const Value& each : findings) {
    std::optional<Evidence> evidence = EvidenceFromValue(each, kLongestText);
    if (!evidence) return absl::InvalidArgumentError("a finding has no known strength");
    // What a later release has learnt to ask is passed over.
    if (!evidence->demands.empty())
      command.findings.push_back({*std::move(evidence), each["withdrawnIn"].Texts()});
  }
  return command;
}

Value ProfileAsObject(const Profile& profile) {
  Value commands = Value::List();
  for (const ExaminedCommand& each : profile.commands) commands.Append(CommandAsValue(each));
  Value look_ups = Value::List();
  for (const LookUpRecord& each : profile.look_ups) {
    look_ups.Append(Value::Map()
                        .SetText("key", each.key)
                        .SetText("namespace", each.ns)
                        .SetText("seen", Timestamp(each.seen))
                        .SetText("entry", each.entry));
  }
  Value spec = Value::Map()
                   .Set("version", Value::Integer(kProfileFormat))
                   .SetText("image", profile.image)
                   .SetText("platform", profile.platform)
                   .SetText("phase", kPhaseNames[static_cast<size_t>(profile.phase)])
                   .Set("revision", Value::Integer(profile.revision))
                   .SetText("lastUsed", Timestamp(profile.last_used));
  SetUnlessEmpty(spec, "message", Value::String(profile.message));
  SetUnlessEmpty(spec, "needs", Value::String(SummaryOf(profile)));
  SetUnlessEmpty(spec, "commands", std::move(commands));
  SetUnlessEmpty(spec, "fullFor", Value::Strings(profile.full_for));
  SetUnlessEmpty(spec, "lookUps", std::move(look_ups));
  return Value::Map()
      .SetText("apiVersion", "nodefit.io/v1alpha1")
      .SetText("kind", kProfileKind)
      .Set("metadata", Value::Map().SetText("name", NameOfProfile(profile.digest)))
      .Set("spec", std::move(spec));
}

absl::StatusOr<Profile> ProfileFromObject(const Value& object) {
  const Value& spec = object["spec"];
  const std::string digest = DigestOfProfile(object["metadata"]["name"].text());
  if (!matcher::IsDigest(digest))
    return absl::InvalidArgumentError(
        "an ImageProfile's name must be a digest, as in sha256-4f1c...");
  const int64_t version = spec["version"].AsInteger().value_or(0);
  if (version > kProfileFormat)
    return absl::UnimplementedError(
        absl::StrCat("spec.version ", version, " is a later release's"));
  const auto* const phase = std::find(kPhaseNames.begin(), kPhaseNames.end(), spec["phase"].text());
  if (version < 1 || phase == kPhaseNames.end())
    return absl::InvalidArgumentError(
        "an ImageProfile needs a spec.version and a known spec.phase");
  Profile profile{.digest = digest,
                  .image = spec["image"].text(),
                  .platform = spec["platform"].text(),
                  .phase = static_cast<Phase>(phase - kPhaseNames.begin()),
                  .revision = static_cast<int>(spec["revision"].AsInteger().value_or(0)),
                  .message = Printable(spec["message"].text(), kLongestText),
                  .last_used = TimeIn(spec["lastUsed"]),
                  .full_for = spec["fullFor"].Texts()};
  profile.commands.reserve(spec["commands"].items().size());
  for (const Value& each : spec["commands"].items()) {
    NODEFIT_ASSIGN_OR_RETURN(profile.commands.emplace_back(), CommandFromValue(each));
  }
  for (const Value& each : spec["lookUps"].items()) {
    profile.look_ups.push_back(
        {each["key"].text(), each["namespace"].text(), TimeIn(each["seen"]), each["entry"].text()});
  }
  return profile;
}

}  // namespace nodefit::profile
