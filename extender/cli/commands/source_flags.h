#pragma once

// The flags that several commands take. Defining each once keeps its spelling the same in all.

#include <string>
#include <vector>

#include "extender/cli/commands/command.h"
#include "extender/serve/runtime.h"

namespace nodefit::cli {

inline Flag KubeconfigFlag(std::string* path) {
  return {"--kubeconfig", path, "FILE",
          "The cluster; by default kubectl's, then the Pod's service account"};
}

inline Flag ContextFlag(std::string* name) {
  return {"--context", name, "NAME", "The kubeconfig's context to use"};
}

inline Flag ConfigFlag(std::string* path) { return {"--config", path, "FILE", "nodefit's config"}; }

inline Flag ServedConfigFlag(std::string* where) {
  return {"--served-config", where, "NAMESPACE",
          "Take the image rules and modes of the chart that is installed there"};
}

inline Flag PlainHttpFlag(bool* on) {
  return {"--plain-http", on, "", "Reach the images' registries without TLS"};
}

inline Flag CaFileFlag(std::string* path) {
  return {"--ca-file", path, "FILE", "An authority to trust for the images' registries"};
}

inline Flag FilenameFlag(std::vector<std::string>* paths, const std::string& help) {
  return {"-f,--filename", paths, "PATH", help + "; a file, a folder or -; repeatable"};
}

inline Flag NamespaceFlag(std::string* ns, const std::string& help) {
  return {"-n,--namespace", ns, "NAMESPACE", help};
}

inline Flag AllNamespacesFlag(bool* on, const std::string& help) {
  return {"-A,--all-namespaces", on, "", help};
}

inline Flag SelectorFlag(std::string* selector) {
  return {"-l,--selector", selector, "SELECTOR", "Only objects with these labels, as in app=web"};
}

// `flags`, followed by --config, --kubeconfig, --context and --cluster.
inline std::vector<Flag> WithSourceFlags(serve::Options& options, std::vector<Flag> flags) {
  flags.insert(
      flags.end(),
      {ConfigFlag(&options.config_file),
       KubeconfigFlag(&options.kubeconfig),
       ContextFlag(&options.context),
       {"--cluster", &options.cluster_paths, "PATH",
        "A file or folder of Nodes, NodeFeatures and Pods, in place of a cluster; repeatable"}});
  return flags;
}

// The same, and the flags of a command that looks images up as `serve` would.
inline std::vector<Flag> WithReportFlags(serve::Options& options, std::vector<Flag> flags) {
  flags = WithSourceFlags(options, std::move(flags));
  flags.insert(flags.end(), {ServedConfigFlag(&options.served_config),
                             PlainHttpFlag(&options.plain_http), CaFileFlag(&options.ca_file)});
  return flags;
}

}  // namespace nodefit::cli
