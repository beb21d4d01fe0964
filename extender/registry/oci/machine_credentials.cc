#include "extender/registry/oci/machine_credentials.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "extender/io/system/files.h"
#include "extender/io/system/log.h"
#include "extender/io/system/pacing.h"
#include "extender/io/system/subprocess.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/json.h"
#include "matcher/doc/reader.h"

namespace nodefit::oci {
namespace {

using doc::Value;

std::string Repository(const Reference& image) { return absl::StrCat(image.host, "/", image.path); }

absl::Status AskHelper(const std::string& name, const Reference& image,
                       MachineCredentials::Patience patience, std::vector<Credential>& found) {
  const Subprocess helper{
      .argv = {"docker-credential-" + name, "get"},
      .input = image.host == matcher::kDockerHub ? "https://index.docker.io/v1/" : image.host,
      .timeout = patience.deadline - SteadyNow(),
      .cancelled = patience.cancelled};
  NODEFIT_ASSIGN_OR_RETURN(const SubprocessResult result, Run(helper));
  if (result.exit_status != 0) {
    if (absl::StrContains(result.output, "credentials not found")) return absl::OkStatus();
    return absl::UnavailableError(
        absl::StrCat(helper.argv[0], ": it exited with status ", result.exit_status));
  }
  const absl::StatusOr<Value> answer = doc::ParseJson(result.output);
  if (!answer.ok()) return absl::UnavailableError(helper.argv[0] + ": it printed no JSON");
  const std::string& user = (*answer)["Username"].text();
  const std::string& secret = (*answer)["Secret"].text();
  found.push_back(user == "<token>" ? Credential{.identity_token = secret}
                                    : Credential{user, secret});
  return absl::OkStatus();
}

}  // namespace

std::string DefaultDockerConfigFile() {
  const std::string folder = Environment("DOCKER_CONFIG");
  return (folder.empty() ? Environment("HOME") + "/.docker" : folder) + "/config.json";
}

absl::StatusOr<std::vector<CredentialProvider>> ParseCredentialProviders(
    const Value& config, const std::string& source, const std::string& bin_dir) {
  doc::Reader read(source);
  if (config["kind"].text() != "CredentialProviderConfig") {
    read.Fail(config.place(), "expected kind: CredentialProviderConfig");
  }
  std::vector<CredentialProvider> providers;
  for (const Value& entry : read.List(config["providers"])) {
    const std::string name = read.RequiredText(entry, "name");
    if (absl::StrContains(name, '/')) read.Fail(entry["name"], "expected a file name, not a path");
    CredentialProvider& provider = providers.emplace_back(CredentialProvider{
        .command = absl::StrCat(bin_dir, "/", name),
        .args = read.Texts(entry["args"]),
        .api_version = read.RequiredText(entry, "apiVersion"),
        .match_images = read.Texts(entry["matchImages"]),
        .default_cache_duration = read.Duration(entry["defaultCacheDuration"], {}, {})});
    for (const Value& variable : read.List(entry["env"])) {
      provider.environment[read.RequiredText(variable, "name")] = read.Text(variable["value"]);
    }
  }
  NODEFIT_RETURN_IF_ERROR(read.status());
  return providers;
}

absl::Status MachineCredentials::Find(const Settings& settings, const Reference& image,
                                      Patience patience, std::vector<Credential>& found) {
  std::vector<const CredentialProvider*> providers;
  for (const CredentialProvider& provider : settings.credential_providers) {
    if (std::any_of(provider.match_images.begin(), provider.match_images.end(),
                    [&](const std::string& key) { return KeyMatches(key, image); })) {
      providers.push_back(&provider);
    }
  }
  // A source that hangs leaves time for those after it.
  auto next_share = [&patience, sources = std::ssize(providers) + 1]() mutable {
    const absl::Time now = SteadyNow();
    return Patience{now + (patience.deadline - now) / sources--, patience.cancelled};
  };
  absl::Status status = AskDockerConfig(settings.docker_config_file, image, next_share(), found);
  for (const CredentialProvider* provider : providers) {
    const absl::StatusOr<Keyring> keyring = AskProvider(*provider, image, next_share());
    status.Update(keyring.status());
    if (!keyring.ok()) continue;
    for (Credential& credential : keyring->Find(image)) found.push_back(std::move(credential));
  }
  return status;
}

absl::Status MachineCredentials::AskDockerConfig(const std::string& path, const Reference& image,
                                                 Patience patience,
                                                 std::vector<Credential>& found) {
  if (path.empty()) return absl::OkStatus();
  absl::StatusOr<std::string> bytes = ReadFile(path);
  if (!bytes.ok()) return absl::IsNotFound(bytes.status()) ? absl::OkStatus() : bytes.status();
  // The parser's own message may quote a password.
  const absl::StatusOr<Value> config = doc::ParseDocument(*std::move(bytes), path);
  if (!config.ok()) return absl::InvalidArgumentError(path + ": it is not valid JSON");
  std::string helper = (*config)["credsStore"].text();
  for (const Value& entry : (*config)["credHelpers"].members()) {
    if (KeyMatches(entry.key(), image)) helper = entry.text();
  }
  absl::Status status;
  if (!helper.empty()) status = AskHelperUnlessHung(helper, image, patience, found);
  Keyring keyring;
  status.Update(doc::WithContext(path, keyring.Add((*config)["auths"], /*with_tokens=*/true)));
  for (Credential& credential : keyring.Find(image)) found.push_back(std::move(credential));
  return status;
}

// A credsStore is asked for every image, so one that hangs would use up the time of all look-ups.
absl::Status MachineCredentials::AskHelperUnlessHung(const std::string& name,
                                                     const Reference& image, Patience patience,
                                                     std::vector<Credential>& found) {
  if (const MutexLock lock(mutex_); hung_until_.contains(name) && SteadyNow() < hung_until_[name]) {
    return absl::UnavailableError(
        absl::StrCat("docker-credential-", name, ": it lately gave no answer"));
  }
  const absl::Time start = SteadyNow();
  absl::Status status = AskHelper(name, image, patience, found);
  // One that was left under a second is not to blame.
  if (!status.ok() && SteadyNow() >= std::max(patience.deadline, start + absl::Seconds(1))) {
    Log(LogLevel::kWarning, "a credential helper is left out for a while",
        {{"error", status.message()}});
    const MutexLock lock(mutex_);
    hung_until_[name] = SteadyNow() + absl::Seconds(10);
  }
  return status;
}

absl::StatusOr<Keyring> MachineCredentials::AskProvider(const CredentialProvider& provider,
                                                        const Reference& image, Patience patience) {
  {
    const MutexLock lock(mutex_);
    std::erase_if(answers_,
                  [now = SteadyNow()](const auto& each) { return each.second.expires <= now; });
    for (const std::string& scope : {Repository(image), image.host, std::string()}) {
      const auto known = answers_.find({scope, provider.command});
      if (known != answers_.end()) return known->second.keyring;
    }
  }

  Subprocess plugin{.argv = {provider.command},
                    .environment = provider.environment,
                    .input = doc::ToJson(Value::Map()
                                             .SetText("apiVersion", provider.api_version)
                                             .SetText("kind", "CredentialProviderRequest")
                                             .SetText("image", Repository(image))),
                    .timeout = patience.deadline - SteadyNow(),
                    .cancelled = patience.cancelled};
  plugin.argv.insert(plugin.argv.end(), provider.args.begin(), provider.args.end());
  NODEFIT_ASSIGN_OR_RETURN(const std::string output, RunForOutput(plugin));
  const Value reply = doc::ParseJson(output).value_or(Value());
  Keyring keyring;
  if (reply["kind"].text() != "CredentialProviderResponse" ||
      reply["apiVersion"].text() != provider.api_version || !keyring.Add(reply["auth"]).ok()) {
    return absl::UnavailableError(absl::StrCat(
        provider.command, ": it printed no CredentialProviderResponse of ", provider.api_version));
  }

  absl::Duration lifetime;
  if (!absl::ParseDuration(reply["cacheDuration"].text(), &lifetime)) {
    lifetime = provider.default_cache_duration;
  }
  std::string scope = Repository(image);
  if (reply["cacheKeyType"].text() == "Registry") scope = image.host;
  if (reply["cacheKeyType"].text() == "Global") scope = "";
  constexpr size_t kMaxAnswers = 1000;
  const MutexLock lock(mutex_);
  if (answers_.size() >= kMaxAnswers) answers_.clear();
  answers_[{scope, provider.command}] = {keyring, SteadyNow(), SteadyNow() + lifetime};
  return keyring;
}

bool MachineCredentials::Forget(const Reference& image, absl::Time since) {
  const MutexLock lock(mutex_);
  bool was_old = false;
  std::erase_if(answers_, [&](const auto& each) {
    if (each.second.keyring.Find(image).empty()) return false;
    was_old |= each.second.given < since;
    return true;
  });
  return was_old;
}

}  // namespace nodefit::oci
