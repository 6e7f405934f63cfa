// The unnesting: counts each array's elements, and then writes them to a table.
#include "plan/decided.hpp"
#include "plan/operators.hpp"
#include "plan/routine.hpp"

namespace GPUEXT_DEVICE {
namespace {

constexpr size_t kArrayWeight = 256;

// Reads the elements of an array's text, of any dimensions.  PostgreSQL quotes an element that is not plain.
class ElementReader {
  public:
    GPUEXT_SHARED explicit ElementReader(const Value &array) : next_(array.bytes), end_(array.bytes + array.size) {
        while (next_ < end_ && *next_ != '{')
            ++next_;
    }

    GPUEXT_SHARED bool has_more() {
        while (next_ < end_ && is_punctuation(*next_))
            ++next_;
        return next_ < end_;
    }

    // Copies its bytes to the target, if there is one.
    GPUEXT_SHARED Value read(uint8_t *target) {
        constexpr uint64_t kNull = 'N' | 'U' << 8 | 'L' << 16 | 'L' << 24;
        const uint8_t *start = next_;
        const bool is_quoted = *next_ == '"';
        uint32_t size = 0;
        for (next_ += is_quoted; next_ < end_ && (is_quoted ? *next_ != '"' : !is_punctuation(*next_));
             ++next_, ++size) {
            next_ += *next_ == '\\' && next_ + 1 < end_;
            if (target)
                target[size] = *next_;
        }
        next_ += is_quoted && next_ < end_;
        return size == 4 && engine_load_word(start, size) == kNull ? Value::null() : Value::of_text(target, size);
    }

  private:
    GPUEXT_SHARED static bool is_punctuation(uint8_t byte) { return byte == '{' || byte == '}' || byte == ','; }

    const uint8_t *next_;
    const uint8_t *end_;
};

GPUEXT_SHARED Value integer_in(const Value &text) {
    const bool is_negative = text.size > 0 && *text.bytes == '-';
    uint64_t number = 0;
    for (uint32_t i = is_negative; i < text.size; ++i)
        number = number * 10 + (text.bytes[i] - '0');
    return text.present() ? Value::of_integer(static_cast<int64_t>(is_negative ? -number : number)) : text;
}

struct Elements {
    Numbers rows;
    Buffer<Value> values;
    Buffer<Value> ordinals;
    Buffer<uint8_t> text;
};

// Where each row's elements end, and its text.
std::pair<Words, Words> measure(Stream &stream, const Buffer<Value> &arrays, bool keeps_empty) {
    std::pair<Words, Words> ends{Words(stream, arrays.size()), Words(stream, arrays.size())};
    const Value *array = arrays.data();
    uint64_t *counts = ends.first.data();
    uint64_t *sizes = ends.second.data();
    for_each_sliced(stream, arrays.size(), kArrayWeight, [=] GPUEXT_SHARED(uint32_t i) {
        uint32_t count = 0;
        for (ElementReader reader(array[i]); reader.has_more(); ++count)
            reader.read(nullptr);
        counts[i] = max<uint32_t>(count, keeps_empty);
        sizes[i] = array[i].size;
    });
    running_sum(stream, ends.first);
    running_sum(stream, ends.second);
    return ends;
}

Elements read_elements(Stream &stream, const Buffer<Value> &arrays, bool are_strings, bool keeps_empty) {
    const std::pair<Words, Words> ends = measure(stream, arrays, keeps_empty);
    const uint64_t count = read_back(stream, ends.first.end() - 1);
    if (count > INT32_MAX)
        throw Failure(ENGINE_DECLINED, "an operator has more than 2^31 rows");
    Elements elements{
        {stream, count}, {stream, count}, {stream, count}, {stream, read_back(stream, ends.second.end() - 1)}};
    const Value *array = arrays.data();
    const uint64_t *end = ends.first.data();
    const uint64_t *text_end = ends.second.data();
    uint32_t *rows = elements.rows.data();
    Value *values = elements.values.data();
    Value *ordinals = elements.ordinals.data();
    uint8_t *text = elements.text.data();
    for_each_sliced(stream, arrays.size(), kArrayWeight, [=] GPUEXT_SHARED(uint32_t i) {
        ElementReader reader(array[i]);
        uint8_t *target = text + text_end[i] - array[i].size;
        const uint64_t first = i ? end[i - 1] : 0;
        for (uint64_t place = first; place < end[i]; ++place) {
            const bool has_one = reader.has_more();
            const Value element = has_one ? reader.read(target) : Value::null();
            target += element.size;
            rows[place] = i;
            values[place] = are_strings ? element : integer_in(element);
            ordinals[place] = has_one ? Value::of_integer(static_cast<int64_t>(place - first + 1)) : Value::null();
        }
    });
    return elements;
}

class Unnest final : public Operator {
  public:
    Unnest(Context &context, int index) : Operator(context, index, true) {}

    std::optional<Rows> produce() override {
        if (std::exchange(has_run_, true))
            return std::nullopt;
        const uint16_t input = op_.unnest.input;
        const EngineInput &schema = context_.plan.inputs[input];
        Rows rows = make_operator(context_, op_.source, true)->all();
        const Elements elements =
            rows.count == 0 ? Elements{}
                            : read_elements(stream_, decide_node(context_, index_, rows, op_.unnest.node).values,
                                            is_string(schema.column_types[0]), op_.unnest.keeps_empty);
        MadeTable table{static_cast<uint32_t>(elements.rows.size()), {}};
        for (int i = 0; table.rows > 0 && i < schema.ncolumns; ++i)
            table.columns.push_back(
                make_column(stream_, i == 0 ? elements.values : elements.ordinals, schema.column_types[i]));
        context_.inputs[input] = {stream_, input, schema, std::move(table)};
        if (elements.rows.size() == 0)
            return std::nullopt;
        rows = rows.take(stream_, elements.rows);
        rows.slots[input] = std::move(context_.inputs[input].rows_from(stream_, 0, rows.count).slots[input]);
        return rows;
    }

    bool is_drained() const override { return has_run_; }

  private:
    bool has_run_ = false;
};

} // namespace

std::unique_ptr<Operator> make_unnest(Context &context, int index) { return std::make_unique<Unnest>(context, index); }

} // namespace GPUEXT_DEVICE
