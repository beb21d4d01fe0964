// What scripts and wrappers start.

#include "extender/images/entry_point/script.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "extender/images/entry_point/wrappers.h"
#include "gtest/gtest.h"

namespace nodefit::entry_point {
namespace {

// The words with commas between them; an unknown one is "?".
std::string SpellWords(const std::vector<Word>& argv) {
  return absl::StrJoin(argv, ",",
                       [](std::string* out, const Word& word) { *out += word.value_or("?"); });
}

// The main command and then each alternative, or "none".
std::string StartedBy(const std::string& script,
                      std::vector<Word> argv = {"/bin/run.sh", "app", "x"}) {
  const std::optional<Handover> handover =
      HandoverOf(script, {.argv = std::move(argv), .environment = {{"HOME", "/home/a b"}}});
  if (!handover) return "none";
  std::string text = SpellWords(handover->main.argv);
  for (const auto& each : handover->alternatives) absl::StrAppend(&text, " or ", SpellWords(each));
  return text;
}

using ScriptCases = std::vector<std::pair<std::string, std::string>>;

TEST(Script, FindsTheCommandThatItEndsWith) {
  for (const auto& [script, expected] : ScriptCases{
           {"set -eu\nexec \"$@\"", "app,x"},
           {"prepare; server --port 1 2>&1 >log # exec other", "server,--port,1"},
           {"prepare &&\n exec server", "server"},
           {"exec >log 2>&1\nA=b exec 'a b' c\\ d \"\"\nlater", "a b,c d,"},
           {"D=/opt; export B=$D/bin; exec ${B}/app \"$HOME\" $HOME $UNSET",
            "/opt/bin/app,/home/a b,/home/a,b"},
           {"exec \"${APP:-/srv/app}\" $2", "/srv/app,x"},
           {"exec \"$(dirname \"$0\")/app\"", "/bin/app"},
           {"shift; exec \"$@\"", "x"},
           {"set -- server \"$@\"; exec \"$@\"", "server,app,x"},
           {"cat <<-'END' >f\n\texec no ' fi\n\tEND\nserver", "server"},
           {"case $1 in (a|done) echo \"$(f ')')\";; *) x=(1 2);; esac; server", "server"},
           {"for f in /init/*; do if [[ -x $f && ( a ) ]]; then \"$f\"; fi; done; server",
            "server"},
           {"f() { shift; exec \"$@\"; }\nfunction g { :; }\nif ! sourced; then f \"$@\"; fi",
            "app,x"},
           {"check || { echo bad; exit 1; }; server", "server"},
           {"grep -q avx /proc/cpuinfo || echo old; cp a /etc/b; exec server", "server"},
           {"server; exit $?; other", "server"}}) {
    EXPECT_EQ(StartedBy(script), expected) << script;
  }
}

TEST(Script, PutsTheUsualProgramBeforeAnOption) {
  const std::string script = R"sh(
    if [ "${1#-}" != "$1" ]; then set -- server "$@"; fi
    if [ "$(id -u)" = 0 ]; then exec gosu user "$0" "$@"; fi
    exec "$@")sh";
  EXPECT_EQ(StartedBy(script, {"/run", "-v"}), "server,-v or gosu,user,/run,-v");
  EXPECT_EQ(StartedBy(script, {"/run", "other"}), "other or gosu,user,/run,other");
}

TEST(Script, IsNeverSureOfAChoiceAmongBuilds) {
  for (const auto& [script, expected] :
       ScriptCases{{"if avx; then exec fast; else exec slow; fi", "none"},
                   {"if old; then slow; else exec fast; fi", "none"},
                   {"old && exec slow; exec fast", "fast or slow"},
                   {"if old; then slow; exit; fi; fast", "fast or slow"},
                   {"try() { if old; then slow; exit; fi; }; try; fast", "fast or slow"},
                   {"slow || fast", "none"},
                   {"avx && fast || slow", "none"},
                   {"B=fast; if old; then B=slow; fi; exec $B", "?"},
                   {"B=fast; old && B=slow; exec $B", "?"},
                   {"B=fast; . ./detect.sh; exec $B", "?"},
                   {"B=fast; read B <choice; exec $B", "?"},
                   {"for b in fast slow; do works $b && exec $b; done", "none"},
                   {"exec app-$(detect)", "?"},
                   {"exec `detect`", "?"},
                   {"exec app-*", "?"},
                   {"if old; then set -- slow; fi; exec \"$@\"", "?"},
                   {"pick() { avx || B=slow; }; B=fast; pick; exec $B", "?"},
                   {"if avx; then exec \"$@\"; else slow; fi", "app,x or slow"},
                   {"if old; then slow; else exec \"$@\"; fi", "app,x or slow"},
                   {"slow & grep -q avx /proc/cpuinfo && fast; wait", "none"},
                   {"avx || ln -sf slow /usr/bin/fast; exec fast", "none"},
                   {"fast &", "none"},
                   {"exec 'fast", "none"},
                   {"if a; then b; exec fast", "none"}}) {
    EXPECT_EQ(StartedBy(script), expected) << script;
  }
}

TEST(Script, PassesOnItsFolderAndVariables) {
  const Invocation shell{.argv = {"sh"}, .environment = {{"PATH", "/bin"}}};
  const Invocation main = HandoverOf("cd /opt && PATH=/a:$PATH X=1 exec app", shell)->main;
  EXPECT_EQ(main.working_folder, "/opt");
  EXPECT_EQ(main.Variable("PATH"), "/a:/bin");
  EXPECT_EQ(HandoverOf("avx && PATH=/v3; app", shell)->main.Variable("PATH"), std::nullopt);
  EXPECT_EQ(HandoverOf("if a; then cd /v3; fi; ./app", shell)->main.working_folder, std::nullopt);
}

TEST(Script, GivesUpOnOneThatGrowsWithoutEnd) {
  for (const char* line : {"A=x$A$A\n", "set -- \"$@\" \"$@\"\n", "exec $(", "{ "}) {
    std::string script;
    for (int i = 0; i < 100; ++i) script += line;
    EXPECT_EQ(StartedBy(script + "app"), "none") << line;
  }
}

TEST(Wrappers, AreLookedIntoOnlyIfTheyRunTheirArguments) {
  for (const auto& [argv, expected] : std::vector<std::pair<std::vector<Word>, std::string>>{
           {{"/sbin/tini", "-p", "SIGTERM", "--", "app", "-v"}, "app,-v"},
           {{"dumb-init", "--rewrite=15:3", "app"}, "app"},
           {{"gosu", "user", "app"}, "app"},
           {{"env", "-S A=b python3 -u", "script"}, "python3,-u,script"},
           {{"tini", "--version", "app"}, "no"},
           {{"tini", "--"}, "no"},
           {{"tiny", "app"}, "no"}}) {
    Invocation invocation{.argv = argv};
    EXPECT_EQ(Unwrap(invocation) ? SpellWords(invocation.argv) : "no", expected);
  }
}

}  // namespace
}  // namespace nodefit::entry_point
