#include "extender/images/entry_point/entry_point.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <set>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "extender/images/entry_point/script.h"
#include "extender/images/entry_point/wrappers.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"
#include "matcher/elf/elf.h"

namespace nodefit::entry_point {
namespace {

using layers::FoundFile;

// What container runtimes set if the image does not.
constexpr absl::string_view kDefaultPath =
    "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

bool IsShell(absl::string_view name) {
  constexpr auto kShells =
      std::to_array<absl::string_view>({"sh", "bash", "dash", "ash", "ksh", "mksh", "zsh"});
  return std::find(kShells.begin(), kShells.end(), name) != kShells.end();
}

// Volumes are mounted where their paths lead, which links in the image may change.
std::set<std::string> WithoutLinks(const layers::FileTree& tree,
                                   const std::set<std::string>& mounts) {
  std::set<std::string> resolved;
  for (std::string existing : mounts) {
    if (existing.size() > layers::kMaxPathBytes) continue;
    std::string missing;  // What the runtime creates below the part that exists.
    absl::StatusOr<FoundFile> found;
    while (!(found = tree.Find(existing)).ok()) {
      const absl::string_view name = BaseName(existing);
      if (!name.empty()) missing = absl::StrCat("/", name, missing);
      existing = FolderName(existing);
    }
    resolved.insert(absl::StrCat(absl::StripSuffix(found->path, "/"), missing));
  }
  return resolved;
}

// The position of a shell's first operand, and whether -c makes that the script itself.
struct ShellOperand {
  size_t position = 1;
  bool is_script_text = false;
};

std::optional<ShellOperand> FindShellOperand(const std::vector<Word>& argv) {
  ShellOperand operand;
  for (size_t& i = operand.position; i < argv.size(); ++i) {
    if (!argv[i] || argv[i]->find_first_of("-+") != 0) return operand;
    const std::string& option = *argv[i];
    if (option == "--version" || option == "--help") break;
    if (absl::StartsWith(option, "--")) continue;
    if (option.find_first_of("ns") != std::string::npos) break;  // Neither runs the operand.
    operand.is_script_text |= absl::StrContains(option, 'c');
    if (option.find_first_of("oO") != std::string::npos) ++i;
  }
  return std::nullopt;
}

class EntryPointFollower {
 public:
  EntryPointFollower(const layers::FileTree& tree, Invocation invocation)
      : tree_(tree), now_(std::move(invocation)) {}

  Startup Follow() && {
    now_.mounts = WithoutLinks(tree_, now_.mounts);
    absl::StatusOr<bool> goes_on = true;
    if (now_.argv.empty()) goes_on = absl::NotFoundError("the image has no command");
    const std::vector<Word> given = now_.argv;
    size_t idle = given.size();
    for (int step = 0; goes_on.value_or(false); ++step) {
      idle = std::min(idle, now_.argv.size() - 1);
      goes_on = step < kMaxHandovers
                    ? Step()
                    : absl::OutOfRangeError(absl::StrCat("more than the limit of ", kMaxHandovers,
                                                         " programs start one another"));
    }
    Startup startup{std::move(programs_), std::string(goes_on.status().message())};
    if (!goes_on.ok() || !certain_) return startup;
    const absl::string_view name = BaseName(*now_.argv[0]);
    if (IsShell(name) || IsWrapper(name) || name == "busybox") return startup;
    // A wrapper may have split one word into several.
    const auto last =
        std::mismatch(given.rbegin(), given.rend(), now_.argv.rbegin(), now_.argv.rend());
    startup.idle_words =
        std::min({idle, now_.argv.size() - 1, static_cast<size_t>(last.first - given.rbegin())});
    return startup;
  }

 private:
  absl::StatusOr<FoundFile> FindCommand(const Invocation& invocation) const {
    const Word command = invocation.argv.empty() ? Word("") : invocation.argv[0];
    if (!command) return absl::UnknownError("the command is known only when the container runs");
    const auto named = [&](const absl::Status& status) {
      return doc::WithContext(Quoted(*command), status);
    };
    if (absl::StrContains(*command, '/')) {
      absl::StatusOr<FoundFile> found = invocation.Open(tree_, command);
      return found.ok() ? found : named(found.status());
    }
    const Word path = invocation.Variable("PATH", kDefaultPath);
    if (!path || path->size() > layers::kMaxPathBytes) {
      return named(absl::UnknownError("PATH is known only when the container runs"));
    }
    for (const absl::string_view folder : absl::StrSplit(*path, ':')) {
      absl::StatusOr<FoundFile> found =
          invocation.Open(tree_, absl::StrCat(folder.empty() ? "." : folder, "/", *command));
      if (found.ok() && found->file->executable) return found;
      if (absl::IsUnknown(found.status())) return named(found.status());
    }
    return named(absl::NotFoundError("no such program in PATH"));
  }

  // Makes `now_` the command that the present one starts. Returns false if there is none.
  absl::StatusOr<bool> Step() {
    NODEFIT_ASSIGN_OR_RETURN(const FoundFile found, FindCommand(now_));
    const absl::Status unreadable = absl::NotFoundError(
        Printable(found.path) + " is neither an ELF program nor a short script");
    if (!found.file->contents.kept()) return unreadable;
    NODEFIT_ASSIGN_OR_RETURN(const auto mapping, layers::Mapping::Of(found.file->contents));
    if (absl::StartsWith(mapping.bytes(), "#!")) return StartInterpreter(found, mapping.bytes());
    if (!matcher::IsElf(mapping.bytes())) return unreadable;

    programs_.push_back({found, now_, certain_});
    if (BaseName(*now_.argv[0]) == "busybox" && now_.argv.size() > 1 && now_.argv[1]) {
      now_.argv.erase(now_.argv.begin());
    }
    return IsShell(BaseName(*now_.argv[0])) ? ReadScript() : Unwrap(now_);
  }

  // As the kernel does it: all that follows the interpreter on the line is one argument.
  bool StartInterpreter(const FoundFile& script, absl::string_view bytes) {
    constexpr size_t kLongestLine = 256;
    absl::string_view line = bytes.substr(0, kLongestLine).substr(2);
    line = absl::StripAsciiWhitespace(line.substr(0, line.find('\n')));
    const absl::string_view interpreter = line.substr(0, line.find_first_of(" \t"));
    const absl::string_view argument = absl::StripAsciiWhitespace(line.substr(interpreter.size()));
    std::vector<Word>& argv = now_.argv;
    argv[0] = absl::StrContains(*argv[0], '/') ? now_.Absolute(argv[0]) : script.path;
    if (!argument.empty()) argv.emplace(argv.begin(), argument);
    argv.insert(argv.begin(), now_.Absolute(std::string(interpreter)));
    return true;
  }

  absl::StatusOr<bool> ReadScript() {
    const std::optional<ShellOperand> operand = FindShellOperand(now_.argv);
    if (!operand) return false;
    const Word first = now_.argv[operand->position];
    if (!first) return absl::UnknownError("the script is known only when the container runs");
    const size_t before_arguments = operand->position + (operand->is_script_text ? 1 : 0);
    now_.argv.erase(now_.argv.begin(),
                    now_.argv.begin() + static_cast<std::ptrdiff_t>(before_arguments));
    if (operand->is_script_text) return HandOver(*first, "the shell's command");

    const absl::StatusOr<FoundFile> script = now_.Open(tree_, first);
    if (!script.ok()) return doc::WithContext(Quoted(*first), script.status());
    const layers::Contents& contents = script->file->contents;
    if (!contents.kept() || contents.size > layers::kMaxTextBytes) {
      return absl::NotFoundError(Printable(script->path) + " is not a short script");
    }
    NODEFIT_ASSIGN_OR_RETURN(const auto mapping, layers::Mapping::Of(contents));
    return HandOver(mapping.bytes(), script->path);
  }

  absl::StatusOr<bool> HandOver(absl::string_view script, const std::string& name) {
    std::optional<Handover> handover = HandoverOf(script, now_);
    if (!handover || handover->main.argv.empty()) {
      return absl::UnknownError(Printable(name) + " has no one command that it always ends with");
    }
    const absl::StatusOr<FoundFile> main = FindBehindWrappers(handover->main);
    for (std::vector<Word>& argv : handover->alternatives) {
      Invocation alternative = handover->main;
      alternative.argv = std::move(argv);
      const absl::StatusOr<FoundFile> other = FindBehindWrappers(std::move(alternative));
      // A script may start itself again, as another user for example.
      if (other.ok() && (other->path == name || (main.ok() && other->path == main->path))) continue;
      return absl::UnknownError(Printable(name) + " chooses among several programs");
    }
    now_ = std::move(handover->main);
    certain_ = false;
    return true;
  }

  absl::StatusOr<FoundFile> FindBehindWrappers(Invocation invocation) const {
    for (int step = 0; step < kMaxHandovers && Unwrap(invocation);) ++step;
    return FindCommand(invocation);
  }

  const layers::FileTree& tree_;
  Invocation now_;
  bool certain_ = true;
  std::vector<Program> programs_;
};

}  // namespace

Startup FollowEntryPoint(const layers::FileTree& tree, Invocation invocation) {
  return EntryPointFollower(tree, std::move(invocation)).Follow();
}

}  // namespace nodefit::entry_point
