#include "extender/examiner/layers/child.h"

#include <unistd.h>

#include <csignal>
#include <iostream>
#include <memory>
#include <new>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "extender/examiner/layers/stored_layer.h"
#include "extender/images/analysis/command_analysis.h"
#include "extender/io/system/files.h"
#include "extender/io/system/subprocess.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/json.h"
#include "matcher/profile/profile_json.h"

namespace nodefit::examiner {
namespace {

using doc::Value;

constexpr int kFirstDescriptor = STDERR_FILENO + 1;

absl::string_view ReadPiece(int descriptor, std::string& buffer) {
  const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor, buffer.data(), buffer.size()));
  return {buffer.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))};
}

absl::StatusOr<Value> Unpack(const Allowance& allowance) {
  std::string buffer(size_t{256} << 10, '\0');
  // The other half is for the list of entries.
  layers::Budget budget{{.scratch_bytes = static_cast<uint64_t>(allowance.file_bytes) / 2}};
  NODEFIT_ASSIGN_OR_RETURN(
      const layers::Layer layer,
      layers::ReadLayer([&] { return ReadPiece(kFirstDescriptor, buffer); },
                        layers::Keep::kStartupFiles, budget,
                        std::make_unique<layers::ScratchFile>(kFirstDescriptor + 1)));
  NODEFIT_RETURN_IF_ERROR(StoreLayer(layer));
  return Value();
}

absl::StatusOr<Value> Analyze(int descriptors) {
  std::string text;
  std::string buffer(size_t{64} << 10, '\0');
  for (absl::string_view piece; !(piece = ReadPiece(kFirstDescriptor, buffer)).empty();)
    absl::StrAppend(&text, piece);
  NODEFIT_ASSIGN_OR_RETURN(const Value request, doc::ParseJson(text));
  layers::Budget budget;
  layers::FileTree tree;
  for (int number = 1; number < descriptors; ++number) {
    absl::StatusOr<layers::Layer> layer =
        LoadLayer(std::make_unique<layers::ScratchFile>(kFirstDescriptor + number), budget);
    NODEFIT_RETURN_IF_ERROR(
        doc::WithContext(absl::StrCat("layer ", number),
                         layer.ok() ? tree.Apply(*std::move(layer)) : layer.status()));
  }
  analysis::EvidenceFinder finder(tree, {});
  Value commands = Value::List();
  for (const Value& container : request["containers"].items()) {
    commands.Append(profile::CommandAsValue(
        analysis::AnalyzeCommand(tree, finder, request["config"], container)));
  }
  return commands;
}

absl::StatusOr<Value> DoTask() {
  NODEFIT_ASSIGN_OR_RETURN(const std::string text, ReadFile("-"));
  NODEFIT_ASSIGN_OR_RETURN(const Value call, doc::ParseJson(text));
  const auto number = [&call](const char* key) { return call[key].AsInteger().value_or(0); };
  const Allowance allowance{number("seconds"), number("fileBytes")};
  NODEFIT_RETURN_IF_ERROR(Confine(allowance));
  try {
    return call["unpack"].AsBool() == true ? Unpack(allowance)
                                           : Analyze(static_cast<int>(number("descriptors")));
  } catch (const std::bad_alloc&) {
    return absl::AbortedError(absl::StrCat("reading it takes more than the limit of ",
                                           Allowance::kMemoryBytes >> 20, " MiB of memory"));
  }
}

}  // namespace

absl::StatusOr<Value> CallChild(const ChildCall& call) {
  const Value task = Value::Map()
                         .Set("unpack", Value::Bool(call.task == ChildCall::Task::kUnpack))
                         .Set("descriptors", Value::Integer(std::ssize(call.descriptors)))
                         .Set("seconds", Value::Integer(call.allowance.processor_seconds))
                         .Set("fileBytes", Value::Integer(call.allowance.file_bytes));
  const absl::Time start = absl::Now();
  NODEFIT_ASSIGN_OR_RETURN(const SubprocessResult result,
                           Run({.argv = {"/proc/self/exe", kChildArgument},
                                .input = doc::ToJson(task),
                                .timeout = call.timeout,
                                .cancelled = call.cancelled,
                                .inherits_environment = false,
                                .descriptors = call.descriptors}));
  // The kernel ends it in the same way at its limit of time, and when the machine lacks memory.
  if (result.exit_status == 128 + SIGKILL) {
    if (absl::Now() - start < absl::Seconds(call.allowance.processor_seconds))
      return absl::UnavailableError("the child that read it was killed");
    return absl::AbortedError(absl::StrCat("reading it takes more than the limit of ",
                                           call.allowance.processor_seconds, " s"));
  }
  const absl::StatusOr<Value> reply = doc::ParseJson(result.output);
  if (result.exit_status != 0 || !reply.ok())
    return absl::AbortedError(
        absl::StrCat("the child that read it died with status ", result.exit_status));
  const auto code = static_cast<absl::StatusCode>((*reply)["code"].AsInteger().value_or(0) & 0xf);
  if (code == absl::StatusCode::kOk) return (*reply)["result"];
  return absl::Status(code, Printable((*reply)["message"].text(), 400));
}

void BeChild() {
  const absl::StatusOr<Value> result = DoTask();
  std::cout << doc::ToJson(Value::Map()
                               .Set("code", Value::Integer(result.status().raw_code()))
                               .SetText("message", result.status().message())
                               .Set("result", result.value_or(Value())))
            << std::flush;
  _exit(0);  // What runs at a normal exit would make calls that are no longer allowed.
}

}  // namespace nodefit::examiner
