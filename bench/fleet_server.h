#pragma once

#include <array>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "bench/fleet_generator.h"
#include "bench/wire.h"

namespace nodefit::bench {

// Stands in for an API server that holds a generated fleet. A real one would need many gigabytes
// for it, and all of a small machine's CPU to change 100 NodeFeatures a second.
//
// Beside lists and watches it answers, when the work is done:
//   GET /change?count=N&per_second=R   changes N NodeFeatures
//   GET /replace                       replaces every node with a new one
// It serves one watcher of each resource.
class FleetServer {
 public:
  // Other objects, between commas, by a text that the requests for their list hold.
  using Lists = std::map<std::string, std::string>;

  FleetServer(const FleetGenerator& generator, size_t nodes, Lists lists)
      : generator_(generator), nodes_(nodes), lists_(std::move(lists)) {}

  [[noreturn]] void Serve(const Listener& listener);

 private:
  enum Resource { kNodes, kNodeFeatures, kOthers };
  struct Event {
    const char* type;
    size_t node;
    uint64_t revision;
  };

  void Converse(int socket);
  std::string Answer(absl::string_view target, Resource resource);
  void AppendObject(Resource resource, size_t node, uint64_t revision, std::string& out) const;
  std::string List(Resource resource, size_t first, size_t limit);
  void Watch(const Wire& wire, Resource resource, size_t seconds);
  void Emit(Resource resource, Event event);
  void Change(size_t count, size_t per_second);
  void ReplaceAll();

  const FleetGenerator& generator_;
  const size_t nodes_;
  const Lists lists_;
  std::mutex mutex_;
  std::condition_variable changed_;
  size_t first_node_ = 0;
  uint64_t revision_ = 0;
  std::array<std::deque<Event>, 3> events_;
};

}  // namespace nodefit::bench
