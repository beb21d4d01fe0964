#include "bench/fleet_server.h"

#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace nodefit::bench {
namespace {

size_t Parameter(absl::string_view target, absl::string_view name, size_t fallback = 0) {
  const size_t found = target.find(absl::StrCat(name, "="));
  if (found == absl::string_view::npos) return fallback;
  return std::stoul(std::string(target.substr(found + name.size() + 1)));
}

}  // namespace

void FleetServer::Serve(const Listener& listener) {
  while (true) std::thread(&FleetServer::Converse, this, listener.Accept()).detach();
}

void FleetServer::Converse(int socket) {
  Wire wire(socket);
  try {
    while (true) {
      const absl::string_view target = wire.Receive().first_line;
      Resource resource = absl::StrContains(target, "/nodes?") ? kNodes : kOthers;
      if (absl::StrContains(target, "/nodefeatures?")) resource = kNodeFeatures;
      if (Parameter(target, "watch") != 0) {
        return Watch(wire, resource, Parameter(target, "timeoutSeconds"));
      }
      const std::string body = Answer(target, resource);
      wire.Send(HttpHead("HTTP/1.1 200 OK", body.size()), body);
    }
  } catch (const std::exception&) {
    // The client has gone.
  }
}

std::string FleetServer::Answer(absl::string_view target, Resource resource) {
  if (absl::StrContains(target, " /version")) return R"({"gitVersion":"v1.34.3"})";
  for (const auto& [text, items] : lists_) {
    if (absl::StrContains(target, text))
      return absl::StrCat(R"({"items":[)", items, R"(],"metadata":{"resourceVersion":"1"}})");
  }
  if (absl::StrContains(target, " /change")) {
    Change(Parameter(target, "count"), Parameter(target, "per_second", 100));
  } else if (absl::StrContains(target, " /replace")) {
    ReplaceAll();
  }
  return List(resource, Parameter(target, "continue"), Parameter(target, "limit", nodes_));
}

void FleetServer::AppendObject(Resource resource, size_t node, uint64_t revision,
                               std::string& out) const {
  if (resource == kNodes) return generator_.AppendNode(node, revision + 1, out);
  generator_.AppendNodeFeature(node, revision + 1, revision, out);
}

std::string FleetServer::List(Resource resource, size_t first, size_t limit) {
  const size_t count = resource == kOthers ? 0 : nodes_;
  const size_t end = std::min(count, first + limit);
  std::string page = R"({"items":[)";
  page.reserve((end - std::min(first, end)) * 70'000);
  const std::lock_guard lock(mutex_);
  for (size_t i = first; i < end; ++i) {
    if (i != first) page += ',';
    AppendObject(resource, first_node_ + i, 0, page);
  }
  absl::StrAppend(&page, R"(],"metadata":{"resourceVersion":"1","continue":")",
                  end < count ? absl::StrCat(end) : "", "\"}}");
  return page;
}

void FleetServer::Watch(const Wire& wire, Resource resource, size_t seconds) {
  wire.Send("HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n");
  const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(seconds);
  std::string line;
  while (std::chrono::steady_clock::now() < end) {
    std::unique_lock lock(mutex_);
    if (!changed_.wait_until(lock, end, [&] { return !events_[resource].empty(); })) return;
    const Event event = events_[resource].front();
    events_[resource].pop_front();
    lock.unlock();
    changed_.notify_all();
    line.assign(R"({"type":")").append(event.type).append(R"(","object":)");
    AppendObject(resource, event.node, event.revision, line);
    wire.Send(line, "}\n");
  }
}

// Waits while the watcher is behind, so that Nodes and NodeFeatures change in step.
void FleetServer::Emit(Resource resource, Event event) {
  constexpr size_t kMostAhead = 16;
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return events_[resource].size() < kMostAhead; });
  events_[resource].push_back(event);
  changed_.notify_all();
}

void FleetServer::Change(size_t count, size_t per_second) {
  const auto start = std::chrono::steady_clock::now();
  for (size_t i = 0; i < count; ++i) {
    std::this_thread::sleep_until(start + std::chrono::microseconds(i * 1'000'000 / per_second));
    ++revision_;
    Emit(kNodeFeatures, {"MODIFIED", first_node_ + revision_ * 7919 % nodes_, revision_});
  }
}

void FleetServer::ReplaceAll() {
  for (size_t node = first_node_; node < first_node_ + nodes_; ++node) {
    for (const Resource resource : {kNodes, kNodeFeatures}) {
      Emit(resource, {"DELETED", node, 0});
      Emit(resource, {"ADDED", node + nodes_, 0});
    }
  }
  const std::lock_guard lock(mutex_);
  first_node_ += nodes_;
}

}  // namespace nodefit::bench
