#include "extender/images/entry_point/wrappers.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "matcher/base/text.h"

namespace nodefit::entry_point {
namespace {

// The lists are separated by spaces. An option that is in neither, such as --version, may mean that
// no command is run, so the wrapper is then not looked into.
struct Wrapper {
  absl::string_view names;
  absl::string_view plain_options;
  absl::string_view options_with_value;
  size_t operands = 0;  // How many come before the command, such as a user's name.
};

constexpr auto kWrappers = std::to_array<Wrapper>({
    {"tini tini-static tini-amd64 tini-arm64 docker-init", "-s -g -w -v -vv -vvv -sg -gs", "-p -e"},
    {"dumb-init", "-c --single-child -v --verbose", "-r --rewrite"},
    {"catatonit", "-g"},
    {"gosu su-exec", "", "", 1},
    {"setpriv", "--clear-groups --init-groups --keep-groups --no-new-privs", "--reuid --regid"},
    {"nice", "", "-n --adjustment"},
    {"nohup"},
    {"env"},
});

bool ListHas(absl::string_view list, absl::string_view name) {
  const std::vector<std::string> names = SplitList(list, ' ');
  return std::find(names.begin(), names.end(), name) != names.end();
}

// A "#!" line passes all after the program as one argument, which "env -S" splits.
void SplitEnvArgument(std::vector<Word>& argv) {
  if (argv.size() < 2 || !argv[1]) return;
  absl::string_view text = *argv[1];
  if (!absl::ConsumePrefix(&text, "-S") || text.find_first_of("'\"\\$#") != std::string::npos)
    return;
  const std::vector<std::string> words = SplitList(text, ' ');
  argv.insert(argv.erase(argv.begin() + 1), words.begin(), words.end());
}

const Wrapper* FindWrapper(absl::string_view name) {
  const auto* found = std::find_if(kWrappers.begin(), kWrappers.end(),
                                   [&](const Wrapper& each) { return ListHas(each.names, name); });
  return found != kWrappers.end() ? found : nullptr;
}

}  // namespace

bool IsWrapper(absl::string_view name) { return FindWrapper(name) != nullptr; }

bool Unwrap(Invocation& invocation) {
  if (invocation.argv.empty() || !invocation.argv[0]) return false;
  const absl::string_view name = BaseName(*invocation.argv[0]);
  const Wrapper* wrapper = FindWrapper(name);
  if (wrapper == nullptr) return false;
  Invocation inner = invocation;
  std::vector<Word>& argv = inner.argv;
  if (name == "env") SplitEnvArgument(argv);

  size_t next = 1;
  while (next < argv.size() && argv[next] && absl::StartsWith(*argv[next], "-")) {
    const std::string& option = *argv[next++];
    if (option == "--") break;
    if (name == "env" && (option == "-i" || option == "-")) {
      inner.environment.clear();
    } else if (ListHas(wrapper->options_with_value, option)) {
      ++next;
    } else if (!ListHas(wrapper->plain_options, option) &&
               !ListHas(wrapper->options_with_value, option.substr(0, option.find('=')))) {
      return false;
    }
  }
  for (; name == "env" && next < argv.size() && argv[next]; ++next) {
    const size_t equals = argv[next]->find('=');
    if (equals == std::string::npos) break;
    inner.environment[argv[next]->substr(0, equals)] = argv[next]->substr(equals + 1);
  }
  next += wrapper->operands;
  if (next >= argv.size()) return false;
  argv.erase(argv.begin(), argv.begin() + static_cast<std::ptrdiff_t>(next));
  invocation = std::move(inner);
  return true;
}

}  // namespace nodefit::entry_point
