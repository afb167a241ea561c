#include "capture/row_change.hpp"

#include "capture/origin.hpp"
#include "outbox/large_values.hpp"
#include "text/jsonb_size.hpp"
#include "text/row_locator.hpp"

namespace tupletrail {
namespace {

// Compares images, not by "=": many types have none, and 1.0 = 1.00.
bool has_same_value(const RecordedColumn& column, const RowVersion& a, const RowVersion& b) {
  const int index = column.index;
  if (a.nulls[index] || b.nulls[index]) return a.nulls[index] == b.nulls[index];
  if (column.by_value) return a.values[index] == b.values[index];
  // An untouched out-of-line value keeps its pointer, so this first test spares reading it.
  return datumIsEqual(a.values[index], b.values[index], false, column.length) ||
         datum_image_eq(a.values[index], b.values[index], false, column.length);
}

// A tag matches by the text that ->> gives, so it is a scalar, and a number has no exponent.
void write_tag_value(JsonBuffer& out, ValueWriter& writer, Datum value) {
  const size_t start = out.size();
  writer.write_exactly(out, value);
  const std::string_view written = out.view().substr(start);
  const bool is_nested = written.starts_with('{') || written.starts_with('[');
  const bool has_exponent = written.front() <= '9' && written.front() != '"' &&
                            written.find('e') != std::string_view::npos;
  if (!is_nested && !has_exponent) [[likely]]
    return;
  const char* copy = pnstrdup(written.data(), written.size());
  out.truncate(start);
  if (is_nested) {
    out.append_string(copy);
  } else {
    write_numeric(out, DirectFunctionCall3(numeric_in, CStringGetDatum(copy),
                                           ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
  }
}

class ChangeWriter {
 public:
  ChangeWriter(const TablePlan& plan, const RowVersion* before, const RowVersion* after)
      : plan_(plan),
        before_(before),
        after_(after),
        states_(allocate<State>(plan.columns.size())) {}

  // Returns whether any column changed.
  bool choose_columns() {
    const bool is_update = before_ != nullptr && after_ != nullptr;
    bool any_changed = !is_update;
    for (const RecordedColumn& column : plan_.columns) {
      State& state = state_of(column);
      state.has_changed = is_update && !has_same_value(column, *before_, *after_);
      state.is_in_values = state.has_changed || !is_update || plan_.records_whole_rows;
      const bool is_replaced = column.hiding == Hiding::kMasked || column.hiding == Hiding::kHashed;
      state.form = is_replaced ? Form::kJson : column.writer->best_form();
      any_changed |= state.has_changed;
    }
    return any_changed;
  }

  // A column has one form throughout the event, so all is written again when a value needs another.
  void write(Event& event) {
    const bool key_changed = std::ranges::any_of(
        plan_.key, [&](const RecordedColumn* column) { return state_of(*column).has_changed; });
    do {
      form_changed_ = false;
      if (!plan_.key.empty()) event[kKey] = write_key(after_ != nullptr ? *after_ : *before_);
      if (key_changed) event[kOldKey] = write_key(*before_);
      if (before_ != nullptr) event[kOldValues] = write_values(*before_);
      if (after_ != nullptr) event[kNewValues] = write_values(*after_);
      if (form_changed_) discard_values(event);
    } while (form_changed_);
    event.has_large_values = has_large_values_;
    if (needs_notes_ || !plan_.tags.empty()) event[kNotes] = write_notes();
  }

 private:
  struct State {
    bool has_changed;
    bool is_in_values;
    bool is_written;
    Form form;
  };

  State& state_of(const RecordedColumn& column) { return states_[&column - plan_.columns.data()]; }

  void discard_values(Event& event) {
    for (const OutboxColumn column : {kOldValues, kNewValues}) {
      if (event[column] != nullptr) pfree(const_cast<text*>(std::exchange(event[column], nullptr)));
    }
    has_large_values_ = false;
  }

  bool write_value(JsonBuffer& out, const RecordedColumn& column, Datum value, Form form) {
    if (column.hiding == Hiding::kNone) [[likely]]
      return column.writer->write(out, value, form);
    if (column.hiding == Hiding::kMaskedJson) {
      return column.writer->write_masked(out, value, form, *column.json_mask);
    }
    write_hash(out, *plan_.secret, *column.writer, value);
    return true;
  }

  void write_member(JsonBuffer& out, const RecordedColumn& column, const RowVersion& row) {
    State& state = state_of(column);
    state.is_written = true;
    needs_notes_ |= column.hiding != Hiding::kNone || state.form != Form::kJson;
    out.append(column.label);
    if (column.hiding == Hiding::kMasked) {
      out.append(R"("***")");
    } else if (row.nulls[column.index]) {
      out.append("null");
    } else if (!write_value(out, column, row.values[column.index], state.form)) {
      state.form = Form::kText;
      form_changed_ = true;
    }
    out.append(',');
  }

  const text* write_key(const RowVersion& row) {
    JsonBuffer out(120);
    out.append('{');
    for (const RecordedColumn* column : plan_.key) write_member(out, *column, row);
    return finish(out, row);
  }

  const text* write_values(const RowVersion& row) {
    JsonBuffer out;
    out.append('{');
    for (const RecordedColumn& column : plan_.columns) {
      if (state_of(column).is_in_values) write_member(out, column, row);
    }
    return finish(out, row);
  }

  const text* finish(JsonBuffer& out, const RowVersion& row) {
    out.close('}');
    if (out.is_too_large()) refuse_too_large(row);
    if (out.size() >= kLargeValuesBytes && !form_changed_) [[unlikely]] {
      has_large_values_ = true;
      // jsonb can take several times the room of the text.
      if (out.size() > kMaxJsonBytes / 16 && !pure::fits_in_jsonb(out.view()))
        refuse_too_large(row);
    }
    return out.as_text();
  }

  [[noreturn]] void refuse_too_large(const RowVersion& row) {
    const auto raw_size = [&](const RecordedColumn& column) -> size_t {
      const bool counts = state_of(column).is_written && column.length == -1 &&
                          column.hiding != Hiding::kMasked && !row.nulls[column.index];
      return counts ? toast_raw_datum_size(row.values[column.index]) : 0;
    };
    const std::string_view name = name_of(*std::ranges::max_element(plan_.columns, {}, raw_size));
    const int length = static_cast<int>(name.size());
    ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
            errmsg("column %.*s of table %s is too large to audit", length, name.data(),
                   qualified_name(plan_.root)),
            errdetail("The recorded values of a row must fit in %zu MB of jsonb.",
                      kMaxJsonBytes / 1024 / 1024),
            errhint("Exclude or mask column %.*s with audit.enable.", length, name.data()));
  }

  static std::string_view name_of(const RecordedColumn& column) {
    return column.label.substr(0, column.label.size() - 1);
  }

  template <typename Predicate>
  void write_names(JsonBuffer& out, std::string_view label, Predicate belongs) {
    const size_t start = out.size();
    out.append(label);
    for (const RecordedColumn& column : plan_.columns) {
      if (!state_of(column).is_written || !belongs(column)) continue;
      out.append(name_of(column));
      out.append(',');
    }
    if (out.size() == start + label.size()) {
      out.truncate(start);
    } else {
      out.close(']');
      out.append(',');
    }
  }

  void write_tags(JsonBuffer& out, const RowVersion& row) {
    out.append('{');
    for (const auto& [label, column] : plan_.tags) {
      out.append(label);
      if (column->hiding == Hiding::kHashed) state_of(*column).is_written = needs_notes_ = true;
      if (row.nulls[column->index]) {
        out.append("null");
      } else if (column->hiding == Hiding::kHashed) {
        write_hash(out, *plan_.secret, *column->writer, row.values[column->index]);
      } else {
        write_tag_value(out, *column->writer, row.values[column->index]);
      }
      out.append(',');
    }
    out.close('}');
    out.append(',');
    if (out.is_too_large()) refuse_too_large(row);
  }

  // The marker tells readers that tags, hashed and masked_json are ours.
  void start_notes(JsonBuffer& out) {
    const auto needs_marker = [this](const RecordedColumn& column) {
      return state_of(column).is_written &&
             (column.hiding == Hiding::kHashed || column.hiding == Hiding::kMaskedJson);
    };
    if (plan_.tags.empty()) {
      out.append(std::ranges::any_of(plan_.columns, needs_marker) ? R"({"tupletrail":2,)" : "{");
      return;
    }
    out.append(pure::kTaggedNotes);
    write_tags(out, after_ != nullptr ? *after_ : *before_);
    if (std::ranges::any_of(plan_.tags,
                            [this](const Tag& tag) { return state_of(*tag.column).has_changed; })) {
      out.append(pure::kOldTagsLabel);
      write_tags(out, *before_);
    }
  }

  const text* write_notes() {
    JsonBuffer out(250);
    start_notes(out);
    if (needs_notes_) write_lists(out);
    out.close('}');
    return out.as_text();
  }

  void write_lists(JsonBuffer& out) {
    const auto has = [](Hiding hiding) {
      return [hiding](const RecordedColumn& column) { return column.hiding == hiding; };
    };
    write_names(out, R"("masked":[)", has(Hiding::kMasked));
    write_names(out, R"("hashed":[)", has(Hiding::kHashed));
    write_names(out, R"("masked_json":[)", has(Hiding::kMaskedJson));
    write_names(out, R"("as_text":[)", [this](const RecordedColumn& column) {
      return state_of(column).form == Form::kText;
    });
  }

  const TablePlan& plan_;
  const RowVersion* before_;
  const RowVersion* after_;
  State* states_;
  bool form_changed_ = false;
  bool needs_notes_ = false;
  bool has_large_values_ = false;
};

std::optional<int64> locator_of(const TablePlan& plan, const text* key) {
  if (key == nullptr) return std::nullopt;
  return pure::row_locator(plan.table_id, key_identity(bytes_of(key)));
}

}  // namespace

std::string_view key_identity(std::string_view key) {
  auto* identity = static_cast<char*>(palloc(key.size()));
  return {identity, pure::write_key_identity(identity, key)};
}

std::optional<Event> describe_change(const TablePlan& plan, const RowVersion* before,
                                     const RowVersion* after) {
  ChangeWriter writer(plan, before, after);
  if (!writer.choose_columns()) return std::nullopt;

  const Op with_both = after == nullptr ? Op::kDelete : Op::kUpdate;
  Event event = start_event(plan, before == nullptr ? Op::kInsert : with_both);
  writer.write(event);
  event.row_locator = locator_of(plan, event[kKey]);
  event.old_row_locator = locator_of(plan, event[kOldKey]);
  return event;
}

}  // namespace tupletrail
