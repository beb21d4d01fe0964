#include "matcher/index/index_builder.h"

#include <algorithm>

namespace nodefit::matcher {
namespace {

void FillColumns(Page& page, size_t index) {
  for (Page::Column& column : page.columns) {
    for (Page::Cell& cell : column.cells) cell.slots &= ~BitOf(index);
    std::erase_if(column.cells, [](const Page::Cell& cell) { return cell.slots == 0; });
  }
  if (page.nodes[index] == nullptr) return;
  auto column = page.columns.begin();
  for (const FeaturePtr& feature : page.nodes[index]->features.features()) {
    while (column != page.columns.end() && column->feature < feature->name()) ++column;
    if (column == page.columns.end() || column->feature != feature->name()) {
      column = page.columns.insert(column, {std::string(feature->name())});
    }
    auto cell = std::find_if(column->cells.begin(), column->cells.end(),
                             [&](const Page::Cell& each) { return each.feature == feature.get(); });
    if (cell == column->cells.end()) cell = column->cells.insert(cell, {feature.get(), 0});
    cell->slots |= BitOf(index);
  }
}

void DropEmptyColumns(Page& page) {
  std::erase_if(page.columns, [](const Page::Column& column) { return column.cells.empty(); });
}

}  // namespace

void IndexBuilder::Put(Node node) {
  Slot slot = next_.Find(node.name);
  if (slot != kNoSlot) {
    if (next_.node(slot) != node) Store(slot, std::make_shared<const Node>(std::move(node)));
    return;
  }
  if (free_slots_.empty()) {
    const size_t first = next_.pages_.size() * kSlotsPerPage;
    next_.pages_.push_back(nullptr);
    for (size_t i = 0; i < kSlotsPerPage; ++i) free_slots_.insert(first + i);
  }
  slot = free_slots_.extract(free_slots_.begin()).value();
  const size_t table_size = next_.names_->entries.size();
  if (++next_.node_count_ * 2 >= table_size) ResizeNames(table_size * 2);
  InsertName(node.name, slot);
  Store(slot, std::make_shared<const Node>(std::move(node)));
}

void IndexBuilder::Remove(absl::string_view name) {
  const Slot slot = next_.Find(name);
  if (slot == kNoSlot) return;
  EraseName(name, slot);
  Store(slot, nullptr);
  free_slots_.insert(slot);
  --next_.node_count_;
}

std::shared_ptr<const Snapshot> IndexBuilder::Publish() {
  if (edited_pages_.empty()) return published_;
  for (const auto& [number, page] : edited_pages_) DropEmptyColumns(*page);
  while (!next_.pages_.empty() && next_.pages_.back()->occupied == 0) next_.pages_.pop_back();
  free_slots_.erase(free_slots_.lower_bound(next_.pages_.size() * kSlotsPerPage),
                    free_slots_.end());
  const size_t table_size = next_.names_->entries.size();
  if (table_size > 16 * (next_.node_count_ + 1)) ResizeNames(table_size / 2);
  if (edited_names_ != nullptr) {
    edited_names_->hash_of_slot.resize(next_.pages_.size() * kSlotsPerPage + 1);
    for (const std::shared_ptr<const Page>& page : next_.pages_)
      edited_names_->occupied.push_back(page->occupied);
  }
  edited_pages_.clear();
  edited_names_ = nullptr;
  ++next_.version_;
  published_ = std::make_shared<const Snapshot>(next_);
  return published_;
}

Page& IndexBuilder::EditPage(size_t number) {
  Page*& edited = edited_pages_[number];
  if (edited == nullptr) {
    std::shared_ptr<const Page>& shared = next_.pages_[number];
    auto copy = shared != nullptr ? std::make_shared<Page>(*shared) : std::make_shared<Page>();
    edited = copy.get();
    shared = std::move(copy);
  }
  return *edited;
}

NameTable& IndexBuilder::EditNames() {
  if (edited_names_ == nullptr) {
    auto copy =
        std::make_shared<NameTable>(NameTable{next_.names_->entries, next_.names_->hash_of_slot});
    edited_names_ = copy.get();
    next_.names_ = std::move(copy);
  }
  return *edited_names_;
}

void IndexBuilder::Store(Slot slot, std::shared_ptr<const Node> node) {
  Page& page = EditPage(slot / kSlotsPerPage);
  const size_t index = slot % kSlotsPerPage;
  const uint64_t bit = BitOf(slot);
  page.occupied = (page.occupied & ~bit) | (node != nullptr ? bit : 0);
  page.published = (page.published & ~bit) | (node != nullptr && node->published ? bit : 0);
  page.changed_in = page.slot_changed_in[index] = next_.version_ + 1;
  page.nodes[index] = std::move(node);
  FillColumns(page, index);
}

void IndexBuilder::InsertName(absl::string_view name, Slot slot) {
  std::vector<uint32_t>& entries = EditNames().entries;
  const size_t hash = NameTable::Hash(name);
  const size_t mask = entries.size() - 1;
  size_t at = hash & mask;
  while (entries[at] != 0) at = (at + 1) & mask;
  entries[at] = NameTable::Tag(hash) | (slot + 1);
  std::vector<uint64_t>& hashes = EditNames().hash_of_slot;
  if (hashes.size() <= slot) hashes.resize(slot + 1);
  hashes[slot] = hash;
}

void IndexBuilder::EraseName(absl::string_view name, Slot slot) {
  std::vector<uint32_t>& entries = EditNames().entries;
  const size_t mask = entries.size() - 1;
  size_t at = NameTable::Hash(name) & mask;
  while (NameTable::SlotOf(entries[at]) != slot) at = (at + 1) & mask;
  entries[at] = 0;
  EditNames().hash_of_slot[slot] = 0;
  // A search stops at a gap, so the entries behind this one are placed anew.
  for (at = (at + 1) & mask; entries[at] != 0; at = (at + 1) & mask) {
    const Slot moved = NameTable::SlotOf(std::exchange(entries[at], 0));
    InsertName(next_.node(moved).name, moved);
  }
}

void IndexBuilder::ResizeNames(size_t size) {
  for (const uint32_t entry : std::exchange(EditNames().entries, std::vector<uint32_t>(size))) {
    if (entry == 0) continue;
    const Slot slot = NameTable::SlotOf(entry);
    InsertName(next_.node(slot).name, slot);
  }
}

}  // namespace nodefit::matcher
