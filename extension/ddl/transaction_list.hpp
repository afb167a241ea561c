#pragma once

#include "server.hpp"

namespace tupletrail {

// A list of static duration that is emptied when the transaction ends.
template <typename Item>
class TransactionList {
 public:
  void add(const Item& item) {
    MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
    if (!is_registered_) {
      on_reset_.func = [](void* list) { *static_cast<TransactionList*>(list) = {}; };
      on_reset_.arg = this;
      MemoryContextRegisterResetCallback(TopTransactionContext, &on_reset_);
      is_registered_ = true;
    }
    auto* copy = allocate<Item>();
    *copy = item;
    items_ = lappend(items_, copy);
    MemoryContextSwitchTo(caller);
  }

  // Removes the items that pass the test, and calls visit(item) for each.
  template <typename Test, typename Visitor>
  void take(Test test, Visitor visit) {
    for (int at = list_length(items_) - 1; at >= 0; --at) {
      auto* item = static_cast<Item*>(list_nth(items_, at));
      if (!test(*item)) continue;
      items_ = list_delete_nth_cell(items_, at);
      visit(*item);
      pfree(item);
    }
  }

 private:
  List* items_ = NIL;
  MemoryContextCallback on_reset_{};
  bool is_registered_ = false;
};

}  // namespace tupletrail
