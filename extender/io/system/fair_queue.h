#pragma once

#include <algorithm>
#include <list>
#include <map>
#include <optional>
#include <utility>

namespace nodefit {

// A queue in which owners take turns, so that one with a thousand items delays another's single
// item by one. Each owner's items keep their order. Thread-compatible.
template <typename Owner, typename Item>
class FairQueue {
 public:
  bool empty() const { return turns_.empty(); }

  void Push(const Owner& owner, Item item) {
    const auto [entry, added] = items_.try_emplace(owner);
    entry->second.push_back(std::move(item));
    if (added) turns_.push_back(entry);
  }

  // The next item of the first owner in turn for whom `may_go` holds.
  template <typename Predicate>
  std::optional<Item> Pop(Predicate may_go) {
    const auto turn = std::find_if(turns_.begin(), turns_.end(),
                                   [&](const auto& entry) { return may_go(entry->first); });
    if (turn == turns_.end()) return std::nullopt;
    std::list<Item>& items = (*turn)->second;
    std::optional<Item> item = std::move(items.front());
    items.pop_front();
    if (items.empty()) {
      items_.erase(*turn);
      turns_.erase(turn);
    } else {
      turns_.splice(turns_.end(), turns_, turn);
    }
    return item;
  }

  std::optional<Item> Pop() {
    return Pop([](const Owner& /*owner*/) { return true; });
  }

 private:
  using Items = std::map<Owner, std::list<Item>>;

  Items items_;
  std::list<typename Items::iterator> turns_;
};

}  // namespace nodefit
