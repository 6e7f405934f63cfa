// Records: measure the strings, see how many rows fit, fill, and copy once.
#include "plan/records.hpp"

#include <set>

#include "plan/evaluate.hpp"
#include "plan/presence.hpp"

namespace GPUEXT_DEVICE {
namespace {

constexpr uint32_t kWord = sizeof(uint64_t);

struct RecordField {
    FieldView column;
    const Value *computed;    // by record, if it is not a column
    const uint32_t *rechecks; // by row, if it is the id of a row from an ordered search
    bool if_undecided;
    uint32_t most_bytes = UINT32_MAX; // a longer string is undecided, and so comes from the input's own row
    bool has_wide = false;            // no input's row has them, so their bytes are sent

    GPUEXT_SHARED bool has_bytes() const { return has_wide || is_string(column.type); }

    GPUEXT_SHARED Value load(uint32_t row) const {
        const Value value = has_wide ? column.load_wide(row) : column.load(row);
        return value.size > most_bytes ? Value::undecided() : value;
    }
};

struct RecordView {
    const RecordField *fields;
    uint32_t nfields;
    uint32_t first;
};

GPUEXT_SHARED bool takes_space(const Value &value, uint8_t type) {
    return value.size > 0 || (value.present() && is_string(type));
}

GPUEXT_SHARED uint32_t space_for(const Value &string) {
    return divide_up(ENGINE_STRING_GAP + string.size, kWord) * kWord;
}

Words string_ends(Stream &stream, const RecordView &view, uint32_t count) {
    Words ends = tabulate<uint64_t>(stream, count, size_t{8} * view.nfields, [=] GPUEXT_SHARED(uint32_t i) {
        uint64_t bytes = 0;
        for (uint32_t field = 0; field < view.nfields; ++field)
            if (view.fields[field].has_bytes())
                if (const Value value = view.fields[field].load(view.first + i);
                    takes_space(value, view.fields[field].column.type))
                    bytes += space_for(value);
        return bytes;
    });
    running_sum(stream, ends);
    return ends;
}

void fill_records(Stream &stream, const RecordView &view, uint32_t count, const uint64_t *ends, uint64_t *words) {
    const uint32_t state_words = engine_state_words(view.nfields);
    const uint32_t width = state_words + view.nfields;
    for_each_index(stream, count, size_t{16} * width, [=] GPUEXT_SHARED(uint32_t i) {
        uint64_t *record = words + size_t{i} * width;
        uint64_t offset = (size_t{count} * width + 1) * kWord + (ends && i ? ends[i - 1] : 0);
        uint64_t states = 0;
        bool any_undecided = false;
        for (uint32_t number = 0; number < view.nfields; ++number) {
            const RecordField &field = view.fields[number];
            const bool wanted = !field.if_undecided || any_undecided;
            if (wanted && i + kPrefetchAhead < count)
                field.column.prefetch(view.first + i + kPrefetchAhead);
            Value value = field.computed ? field.computed[i] : wanted ? field.load(view.first + i) : Value::null();
            if ((field.rechecks && field.rechecks[view.first + i]) || (field.has_wide && value.size > 0))
                value.state = ENGINE_UNDECIDED;
            const uint32_t place = number % ENGINE_STATES_PER_WORD;
            any_undecided |= value.is_undecided();
            states = (place ? states : 0) | uint64_t{value.state} << 2 * place;
            if (place == ENGINE_STATES_PER_WORD - 1 || number == view.nfields - 1)
                record[number / ENGINE_STATES_PER_WORD] = states;

            const bool has_bytes = field.has_bytes() && takes_space(value, field.column.type);
            record[state_words + number] = has_bytes ? uint64_t{value.size} << 32 | offset : value.integer;
            if (!has_bytes)
                continue;
            memcpy(reinterpret_cast<uint8_t *>(words) + offset, value.bytes, value.size);
            offset += space_for(value);
        }
    });
}

// Ascending, and each once.
std::vector<int> computed_nodes(const EngineRecord &record) {
    std::set<int> nodes;
    for (const EngineField *field = record.fields; field < record.fields + record.nfields; ++field)
        if (field->input == ENGINE_COMPUTED)
            nodes.insert(field->column);
    return {nodes.begin(), nodes.end()};
}

// Leaves a record's strings half of the room, so that it fits whatever they are.
void limit_strings(const EngineRecord &record, size_t room, std::vector<RecordField> &fields) {
    const auto strings = std::count_if(fields.begin(), fields.end(),
                                       [](const RecordField &field) { return is_string(field.column.type); });
    if (strings == 0)
        return;
    InputSet with_id;
    for (int i = record.nfields - 1; i >= 0; --i) {
        const EngineField field = record.fields[i];
        if (field.input != ENGINE_COMPUTED && field.column >= ENGINE_ROW_ID)
            with_id[field.input] = true;
        else if (is_string(fields[i].column.type) && with_id[field.input])
            fields[i].most_bytes = max<size_t>(room / 2 / strings, ENGINE_SHORT_STRING_BYTES);
    }
}

} // namespace

Written write_records(Context &context, int index, const Rows &rows, uint32_t first, uint32_t most, void *target,
                      size_t size) {
    return write_records(context, index, context.op(index).record, rows, first, most, target, size);
}

Written write_records(Context &context, int index, const EngineRecord &record, const Rows &rows, uint32_t first,
                      uint32_t most, void *target, size_t size) {
    Stream &stream = context.stream;
    uint32_t count = min(most, rows.count - first);
    if (record.nfields == 0 || count == 0)
        return {count, 0};

    const size_t width = size_t{engine_state_words(record.nfields) + record.nfields} * kWord;
    count = min<size_t>(count, (size - kWord) / width);
    std::vector<RecordField> fields;
    const std::vector<int> nodes = computed_nodes(record);
    const Buffer<Value> computed = evaluate_nodes(context, index, rows, nodes, first, count);
    bool has_strings = false;
    for (const EngineField *field = record.fields; field < record.fields + record.nfields; ++field) {
        if (field->input == ENGINE_COMPUTED) {
            // Any computed value fits the record's word.
            const size_t place = std::lower_bound(nodes.begin(), nodes.end(), field->column) - nodes.begin();
            fields.push_back(
                {{nullptr, nullptr, nullptr, ENGINE_INT64}, computed.data() + place * count, nullptr, false});
        } else {
            const uint32_t *rechecks = field->column == ENGINE_ROW_ID ? rows.slots[Rows::kRecheck].data() : nullptr;
            fields.push_back(
                {context.view(rows, *field), nullptr, rechecks, field->column == ENGINE_ROW_ID_IF_UNDECIDED});
            fields.back().has_wide =
                context.plan.inputs[field->input].kind != ENGINE_INPUT_SUPPLIED && context.may_be_undecided(*field);
        }
        has_strings |= fields.back().has_bytes();
    }
    limit_strings(record, size, fields);
    const Buffer<RecordField> on_device(stream, fields.data(), fields.size());
    const RecordView view{on_device.data(), record.nfields, first};

    const Words ends = has_strings ? string_ends(stream, view, count) : Words();
    const auto bytes_for = [&](uint32_t records) {
        return records * width + (has_strings ? kWord + read_back(stream, ends.data() + records - 1) : 0);
    };
    size_t bytes = bytes_for(count);
    for (; bytes > size; bytes = bytes_for(count)) {
        if (count == 1)
            throw Failure(ENGINE_DECLINED, "a row is too large");
        count = max<size_t>(1, count * (size - size / 16) / bytes);
    }

    if (kSharesHostMemory) {
        fill_records(stream, view, count, ends.data(), static_cast<uint64_t *>(target));
    } else {
        const Words words(stream, bytes / kWord);
        fill_records(stream, view, count, ends.data(), words.data());
        stream.to_host(target, words.data(), bytes);
    }
    return {count, static_cast<uint32_t>(bytes)};
}

} // namespace GPUEXT_DEVICE
