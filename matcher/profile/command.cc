#include "matcher/profile/command.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "matcher/base/digest.h"
#include "matcher/doc/json.h"

namespace nodefit::profile {
namespace {

using doc::Value;

bool HoldsNoProgram(absl::string_view mount) {
  return absl::StartsWith(mount, "/var/run/secrets/") || absl::StartsWith(mount, "/run/secrets/") ||
         absl::StartsWith(mount, "/dev/");
}

void AppendWord(char role, const Word& word, std::string& text) {
  text += role;
  if (word) absl::StrAppend(&text, word->size(), ":", *word);
}

// Half of a SHA-256 still cannot be met by a command that somebody makes up.
std::string ShortHash(const std::string& text) { return Sha256(text).substr(0, 32); }

bool NamesAVariable(const std::string& text) { return absl::StrContains(text, "$("); }

}  // namespace

Word ExpandPodVariables(absl::string_view text, const Variables& variables) {
  // Variables that each repeat the one before would double in size at every step.
  constexpr size_t kLongestExpansion = size_t{128} << 10;
  std::string expanded;
  while (!text.empty()) {
    const size_t end = absl::StartsWith(text, "$(") ? text.find(')') : absl::string_view::npos;
    const auto found = end != absl::string_view::npos
                           ? variables.find(std::string(text.substr(2, end - 2)))
                           : variables.end();
    if (found == variables.end()) {
      expanded += text[0];
      text.remove_prefix(absl::StartsWith(text, "$$") ? 2 : 1);
    } else if (found->second) {
      expanded += *found->second;
      text.remove_prefix(end + 1);
    } else {
      return std::nullopt;
    }
    if (expanded.size() > kLongestExpansion) return std::nullopt;
  }
  return expanded;
}

Variables VariablesOf(const Value& env) {
  // Many variables that each repeat a long one would cost a scheduling call gigabytes.
  size_t room = 8 * Command::kMaxBytes;
  Variables variables;
  for (const Value& each : env.items()) {
    Word value = each["valueFrom"].is_null() && room > 0
                     ? ExpandPodVariables(each["value"].text(), variables)
                     : std::nullopt;
    room -= std::min(room, value ? value->size() : 0);
    variables[each["name"].text()] = std::move(value);
  }
  return variables;
}

Command Command::Of(const Value& container) {
  const Value& env = container["env"];
  Command result{.command = container["command"].Texts(),
                 .args = container["args"].Texts(),
                 .working_folder = container["workingDir"].text(),
                 .env = env.is_list() ? doc::ToJson(env) : env.text(),
                 .has_hidden_variables = !container["envFrom"].items().empty()};
  for (const Value& mount : container["volumeMounts"].items()) {
    const std::string& path = mount["mountPath"].text();
    if (!HoldsNoProgram(path)) result.mounts.push_back(path);
  }
  std::ranges::sort(result.mounts);
  return result;
}

void Command::Select(absl::string_view path, doc::Selection& fields) {
  fields.Add(absl::StrCat(path, ".command|args|workingDir|envFrom"));
  fields.Add(absl::StrCat(path, ".volumeMounts.mountPath"));
  fields.AddAsJson(absl::StrCat(path, ".env"));
}

Value Command::ToValue() const {
  Value volumes = Value::List();
  for (const std::string& path : mounts) volumes.Append(Value::Map().SetText("mountPath", path));
  Value sources = Value::List();
  if (has_hidden_variables) sources.Append(Value::Map());
  return Value::Map()
      .Set("command", Value::Strings(command))
      .Set("args", Value::Strings(args))
      .SetText("workingDir", working_folder)
      .Set("volumeMounts", std::move(volumes))
      .Set("env", doc::ParseJson(env).value_or(Value()))
      .Set("envFrom", std::move(sources));
}

size_t Command::bytes() const {
  size_t total = sizeof(Command) + working_folder.size() + env.size();
  for (const auto* texts : {&command, &args, &mounts}) {
    for (const std::string& each : *texts) total += sizeof(std::string) + each.size();
  }
  return total;
}

void Command::KeepVariables(absl::FunctionRef<bool(const std::string&)> bears) {
  if (env.empty() || NamesAVariable(env) || std::ranges::any_of(command, NamesAVariable) ||
      std::ranges::any_of(args, NamesAVariable)) {
    return;
  }
  const Value all = doc::ParseJson(env).value_or(Value());
  Value kept = Value::List();
  for (const Value& each : all.items()) {
    if (bears(each["name"].text())) kept.Append(each);
  }
  env = doc::ToJson(kept);
}

CommandId CommandMatcher::IdIn(Scope scope) {
  scope.words = std::min(scope.words, Scope::kAllWords);
  return {scope, HashOfWords(scope.words), HashOfVariables(scope.variables)};
}

bool CommandMatcher::Matches(const CommandId& id) {
  return HashOfWords(id.scope.words) == id.hash &&
         HashOfVariables(id.scope.variables) == id.variables_hash;
}

const std::string& CommandMatcher::HashOfWords(size_t count) {
  std::string& hash = hashes_[count];
  if (!hash.empty()) return hash;
  std::string text =
      absl::StrCat(command_.command.empty() ? "e" : "c", command_.has_hidden_variables ? "h" : "");
  size_t taken = 0;
  for (const auto* words : {&command_.command, &command_.args}) {
    for (const std::string& word : *words) {
      if (count < Scope::kAllWords && taken++ >= count) break;
      if (text.size() > 8 * Command::kMaxBytes) break;
      AppendWord('a',
                 NamesAVariable(word) ? ExpandPodVariables(word, variables())
                                      : ExpandPodVariables(word, {}),
                 text);
    }
  }
  AppendWord('w', command_.working_folder, text);
  for (const std::string& mount : command_.mounts) AppendWord('m', mount, text);
  return hash = ShortHash(text);
}

std::string CommandMatcher::HashOfVariables(const std::vector<std::string>& names) {
  const std::string& json = command_.env;
  const auto occurs = [&](const std::string& name) { return absl::StrContains(json, name); };
  // An escape can spell any name.
  if (!variables_ && !absl::StrContains(json, '\\') && std::ranges::none_of(names, occurs))
    return "";
  std::string text;
  for (const std::string& name : names) {
    const auto found = variables().find(name);
    if (found == variables().end()) continue;
    AppendWord('n', name, text);
    AppendWord('v', found->second, text);
  }
  return text.empty() ? "" : ShortHash(text);
}

const Variables& CommandMatcher::variables() {
  if (!variables_) variables_ = VariablesOf(doc::ParseJson(command_.env).value_or(Value()));
  return *variables_;
}

}  // namespace nodefit::profile
