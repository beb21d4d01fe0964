#include "extender/images/entry_point/invocation.h"

#include <utility>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "matcher/base/digest.h"
#include "matcher/base/status_macros.h"

namespace nodefit::entry_point {

Word Invocation::Variable(const std::string& name, absl::string_view fallback) const {
  return HasVariable(name) ? environment.at(name) : std::string(fallback);
}

bool Invocation::HasVariable(const std::string& name) const {
  if (asked_for != nullptr) asked_for->insert(name);
  return environment.contains(name);
}

Word Invocation::Absolute(const Word& path) const {
  if (!path || absl::StartsWith(*path, "/")) return path;
  if (!working_folder || working_folder->size() > layers::kMaxPathBytes) return std::nullopt;
  return absl::StrCat(absl::StripSuffix(*working_folder, "/"), "/", *path);
}

absl::StatusOr<layers::FoundFile> Invocation::Open(const layers::FileTree& tree,
                                                   const Word& path) const {
  const Word absolute = Absolute(path);
  if (!absolute) return absl::UnknownError("its place is known only when the container runs");
  if (absolute->size() > layers::kMaxPathBytes) return absl::NotFoundError("the path is too long");
  NODEFIT_ASSIGN_OR_RETURN(layers::FoundFile found, tree.Find(*absolute, mounts));
  if (found.file->kind != layers::FileKind::kRegular) return absl::NotFoundError("it is no file");
  return found;
}

Invocation InvocationOf(const doc::Value& image_config, const doc::Value& container) {
  const doc::Value& image = image_config["config"];
  Invocation invocation;
  profile::Variables& environment = invocation.environment = profile::VariablesOf(container["env"]);

  const auto append = [&](const char* pod_key, const char* image_key, bool image_applies) {
    for (const doc::Value& word : container[pod_key].items()) {
      invocation.argv.push_back(profile::ExpandPodVariables(word.text(), environment));
    }
    if (!container[pod_key].items().empty() || !image_applies) return;
    for (const doc::Value& word : image[image_key].items()) {
      invocation.argv.emplace_back(word.text());
    }
  };
  append("command", "Entrypoint", true);
  append("args", "Cmd", container["command"].items().empty());

  // The last value of a name counts, and the Pod's before the image's. An `envFrom` may replace
  // any of the image's. It is taken to leave PATH alone, or no program would ever be found.
  invocation.has_hidden_variables = !container["envFrom"].items().empty();
  const std::vector<doc::Value>& variables = image["Env"].items();
  for (auto each = variables.rbegin(); each != variables.rend(); ++each) {
    const std::pair<std::string, std::string> variable =
        absl::StrSplit(each->text(), absl::MaxSplits('=', 1));
    const bool is_known = !invocation.has_hidden_variables || variable.first == "PATH";
    environment.emplace(variable.first, is_known ? Word(variable.second) : std::nullopt);
  }
  const std::string& folder = container["workingDir"].text();
  invocation.working_folder =
      invocation.Absolute(folder.empty() ? image["WorkingDir"].text() : folder);
  for (const doc::Value& mount : container["volumeMounts"].items()) {
    invocation.mounts.insert(mount["mountPath"].text());
  }
  return invocation;
}

std::string Fingerprint(const Invocation& invocation) {
  std::string text;
  const auto add = [&](char role, const Word& word) {
    text += role;
    if (word) absl::StrAppend(&text, word->size(), ":", *word);
  };
  for (const Word& word : invocation.argv) add('a', word);
  for (const auto& [name, value] : invocation.environment) {
    add('n', name);
    add('v', value);
  }
  if (invocation.has_hidden_variables) add('h', std::nullopt);
  add('w', invocation.working_folder);
  for (const std::string& mount : invocation.mounts) add('m', mount);
  return Sha256(text);
}

absl::string_view BaseName(absl::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string FolderName(absl::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == absl::string_view::npos) return ".";
  return std::string(path.substr(0, slash == 0 ? 1 : slash));
}

}  // namespace nodefit::entry_point
