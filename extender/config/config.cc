#include "extender/config/config.h"

#include <algorithm>

#include "matcher/base/text.h"
#include "matcher/needs/image_pattern.h"

namespace nodefit::config {
namespace {

bool Lists(const std::vector<std::string>& names, absl::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

Mode ModeIn(const ModeMap& modes, absl::string_view name, Mode fallback) {
  auto found = modes.find(name);
  if (found == modes.end()) found = modes.find("*");
  return found != modes.end() ? found->second : fallback;
}

const ImageRule& FirstRule(const std::vector<ImageRule>& rules,
                           std::initializer_list<absl::string_view> spellings) {
  static const ImageRule* const none = new ImageRule();
  for (const ImageRule& rule : rules) {
    for (const absl::string_view spelling : spellings) {
      if (MatchesWildcard(rule.match, spelling)) return rule;
    }
  }
  return *none;
}

}  // namespace

const ImageRule& Config::RuleFor(const matcher::Reference& image) const {
  const auto [whole, tagged, repository, pinned] = matcher::SpellingsOf(image);
  return FirstRule(images, {whole, tagged, repository, pinned});
}

const ImageRule& Config::RuleForText(absl::string_view image) const {
  return FirstRule(images, {image});
}

bool Config::IsExempt(absl::string_view ns, absl::string_view priority_class) const {
  return Lists(exempt_namespaces, ns) ||
         (!priority_class.empty() && Lists(exempt_priority_classes, priority_class));
}

bool Config::Serves(absl::string_view scheduler_name) const {
  return scheduler_names.empty() || Lists(scheduler_names, scheduler_name);
}

bool Config::MayReadPullSecrets(absl::string_view ns) const {
  return lookups.pull_secrets &&
         (lookups.pull_secret_namespaces.empty() || Lists(lookups.pull_secret_namespaces, ns));
}

Mode Config::NamespaceMode(absl::string_view ns) const {
  return ModeIn(rollout.namespace_modes, ns, mode);
}

bool Config::SomePoolEnforces() const {
  return PoolMode("*") == Mode::kEnforce ||
         std::any_of(rollout.pool_modes.begin(), rollout.pool_modes.end(),
                     [](const auto& pool) { return pool.second == Mode::kEnforce; });
}

bool Config::SomeNamespaceEnforces() const {
  return NamespaceMode("*") == Mode::kEnforce ||
         std::ranges::any_of(rollout.namespace_modes, [this](const auto& ns) {
           return ns.second == Mode::kEnforce && !IsExempt(ns.first);
         });
}

Mode Config::PoolMode(absl::string_view pool) const {
  // With "*" enforced, a rollout by pools is at its start, or has been taken back.
  if (rollout.pool_modes.empty() && NamespaceMode("*") == Mode::kAudit && SomeNamespaceEnforces())
    return Mode::kEnforce;
  return ModeIn(rollout.pool_modes, pool, mode);
}

}  // namespace nodefit::config
